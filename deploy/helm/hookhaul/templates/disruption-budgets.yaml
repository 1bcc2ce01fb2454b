{{- range $role := include "hookhaul.roles" . | splitList " " }}
{{- $budget := (get $.Values $role).disruptionBudget }}
{{- $context := dict "root" $ "role" $role }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "hookhaul.metadata" $context | nindent 2 }}
spec:
  maxUnavailable: {{ $budget.maxUnavailable }}
  # No pod is ready while the database is down, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "hookhaul.selectorLabels" $context | nindent 6 }}
{{- end }}
{{- end }}
