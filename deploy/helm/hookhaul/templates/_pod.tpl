{{/* What a role's pod and the finish's have in common. Takes the root context and a role. */}}
{{- define "hookhaul.pod" -}}
{{- $values := .root.Values -}}
serviceAccountName: {{ include "hookhaul.serviceAccountName" .root }}
automountServiceAccountToken: false
# A Service named hookhaul would inject HOOKHAUL_* variables.
enableServiceLinks: false
securityContext: {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- with $values.image.pullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- $volumes := $values.extraVolumes }}
{{- with include "hookhaul.caSources" .root | fromYamlArray }}
{{- $volumes = append $volumes (dict "name" "ca" "projected" (dict "sources" .)) }}
{{- end }}
{{- with include "hookhaul.clientCertificate" . }}
{{- $volumes = append $volumes (dict "name" "client-certificate" "secret" (dict "secretName" .)) }}
{{- end }}
{{- with include "hookhaul.portalLogo" . }}
{{- $volumes = append $volumes (dict "name" "logo" "configMap" (dict "name" .)) }}
{{- end }}
{{- with $volumes }}
volumes: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with pick (get $values .role) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The same for their containers. `env` replaces a role's variables. */}}
{{- define "hookhaul.container" -}}
{{- $values := .root.Values -}}
image: {{ include "hookhaul.image" .root | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
env: {{- or .env (include "hookhaul.env" .) | trim | nindent 2 }}
resources: {{- toYaml (get $values .role).resources | nindent 2 }}
securityContext: {{- toYaml $values.securityContext | nindent 2 }}
{{- $mounts := $values.extraVolumeMounts }}
{{- if include "hookhaul.caSources" .root | fromYamlArray }}
{{- $mounts = append $mounts (dict "name" "ca" "mountPath" "/etc/hookhaul/ca" "readOnly" true) }}
{{- end }}
{{- if include "hookhaul.clientCertificate" . }}
{{- $mounts = append $mounts (dict "name" "client-certificate" "mountPath" "/etc/hookhaul/client" "readOnly" true) }}
{{- end }}
{{- if include "hookhaul.portalLogo" . }}
{{- $mounts = append $mounts (dict "name" "logo" "mountPath" "/etc/hookhaul/logo" "readOnly" true) }}
{{- end }}
{{- with $mounts }}
volumeMounts: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
