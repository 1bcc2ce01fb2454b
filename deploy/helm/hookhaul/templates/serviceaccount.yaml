{{- if .Values.serviceAccount.create }}
{{- $metadata := include "hookhaul.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- set $metadata "name" (include "hookhaul.serviceAccountName" .) | toYaml | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
