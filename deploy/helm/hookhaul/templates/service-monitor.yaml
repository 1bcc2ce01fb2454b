{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "hookhaul.metadata" (dict "root" . "labels" $monitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "hookhaul.selectorLabels" (dict "root" . "role" "metrics") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitor.interval }}
      relabelings:
        - targetLabel: job
          replacement: {{ include "hookhaul.job" . }}
        - targetLabel: instance
          sourceLabels: [__meta_kubernetes_pod_name]
{{- end }}
