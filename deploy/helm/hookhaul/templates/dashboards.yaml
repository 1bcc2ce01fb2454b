{{- $dashboards := .Values.monitoring.dashboards }}
{{- if $dashboards.enabled }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "hookhaul.metadata" (dict "root" . "suffix" "dashboards" "labels" $dashboards.labels) | nindent 2 }}
data: {{- (.Files.Glob "monitoring/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
