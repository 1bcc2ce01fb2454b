{{- $rule := .Values.monitoring.prometheusRule }}
{{- if $rule.enabled }}
{{- $alerts := .Files.Get "monitoring/alerts.yaml"
  | replace "job=\"hookhaul\"" (printf "job=%q" (include "hookhaul.job" .))
  | replace "docs/runbook.md" ($rule.runbookUrl | default "docs/runbook.md") }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "hookhaul.metadata" (dict "root" . "labels" $rule.labels) | nindent 2 }}
spec: {{- fromYaml $alerts | toYaml | nindent 2 }}
{{- end }}
