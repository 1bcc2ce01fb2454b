{{- if include "hookhaul.finishes" . }}
{{- $hook := dict "helm.sh/hook" "post-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $own := dict "root" . "role" "finish" "annotations" $hook }}
{{- /* It reaches PostgreSQL as a scheduler does, but no selector may take it for one. */}}
{{- $scheduler := dict "root" . "role" "scheduler" }}
apiVersion: batch/v1
kind: Job
metadata: {{- include "hookhaul.metadata" $own | nindent 2 }}
spec:
  # It refuses while a pod of the release before runs. A later try could come in the middle of a rollback.
  backoffLimit: 0
  activeDeadlineSeconds: {{ include "hookhaul.upgradeDeadline" . }}
  template:
    metadata:
      labels: {{- merge (include "hookhaul.selectorLabels" $own | fromYaml) (.Values.scheduler.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.scheduler.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "hookhaul.pod" $scheduler | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: finish
          args: [migrate, --finish]
          {{- include "hookhaul.container" $scheduler | nindent 10 }}
{{- end }}
