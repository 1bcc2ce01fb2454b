{{- define "hookhaul.roles" -}}
ingest dispatcher scheduler
{{- end }}

{{/* Short enough to take "-dispatcher" within a name's 63 characters. */}}
{{- define "hookhaul.fullname" -}}
{{- $name := contains "hookhaul" .Release.Name | ternary .Release.Name (printf "%s-hookhaul" .Release.Name) }}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "hookhaul.serviceAccountName" -}}
{{- $fallback := .Values.serviceAccount.create | ternary (include "hookhaul.fullname" .) "default" }}
{{- .Values.serviceAccount.name | default $fallback }}
{{- end }}

{{- define "hookhaul.image" -}}
{{- $image := .Values.image }}
{{- $repository := required "image.repository is required: build deploy/Dockerfile and push it to your registry" $image.repository }}
{{- if $image.digest }}
{{- printf "%s@%s" $repository $image.digest }}
{{- else }}
{{- printf "%s:%s" $repository ($image.tag | default .Chart.AppVersion) }}
{{- end }}
{{- end }}

{{/* One Prometheus job per release keeps the alerts of two releases apart. */}}
{{- define "hookhaul.job" -}}
{{ .Release.Namespace }}/{{ include "hookhaul.fullname" . }}
{{- end }}

{{/* Takes the root context and, to select one role, its name. */}}
{{- define "hookhaul.selectorLabels" -}}
app.kubernetes.io/name: hookhaul
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .role }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* Takes the root context, and optionally a name's suffix, a role, labels and annotations. */}}
{{- define "hookhaul.metadata" -}}
name: {{ list (include "hookhaul.fullname" .root) (.suffix | default .role) | compact | join "-" }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "hookhaul.selectorLabels" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" }}
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
