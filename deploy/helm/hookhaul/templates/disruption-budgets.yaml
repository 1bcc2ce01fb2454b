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
  # Dispatchers and schedulers are not ready while a server is down, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "hookhaul.selectorLabels" $context | nindent 6 }}
{{- end }}
{{- end }}
