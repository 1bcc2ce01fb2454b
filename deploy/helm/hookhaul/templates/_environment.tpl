{{/* A role's variables: extraEnv, then each setting and secret that extraEnv does not give. */}}
{{- define "hookhaul.env" -}}
{{- $values := .root.Values }}
{{- $given := list }}
{{- range $values.extraEnv }}
{{- $given = append $given .name }}
- {{ toYaml . | nindent 2 | trim }}
{{- end }}

{{- range $key, $value := include "hookhaul.settings" . | fromYaml }}
{{- if not (has (print "HOOKHAUL_" $key) $given) }}
- name: HOOKHAUL_{{ $key }}
  value: {{ $value | replace "$" "$$" | quote }}
{{- end }}
{{- end }}

{{- if include "hookhaul.tracesEndpoint" . }}
{{- range $name, $value := dict
  "OTEL_EXPORTER_OTLP_ENDPOINT" $values.traces.endpoint
  "OTEL_TRACES_SAMPLER" "parentbased_traceidratio"
  "OTEL_TRACES_SAMPLER_ARG" (toString $values.traces.sampleRatio) }}
{{- if not (has $name $given) }}
- name: {{ $name }}
  value: {{ $value | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- $required := list "DATABASE_URL" "AMQP_URL" "ENCRYPTION_KEY" }}
{{- $optional := list "SMTP_URL" "PROXY_URL" }}
{{- if eq .role "ingest" }}
{{- $required = append $required "ADMIN_KEY" }}
{{- $optional = concat $optional (list "DATABASE_READ_URL" "OIDC_CLIENT_SECRET") }}
{{- end }}
{{- range $key := concat $required $optional }}
{{- $secret := hasKey $values.secrets $key | ternary (include "hookhaul.fullname" $.root) $values.existingSecret }}
{{- if has (print "HOOKHAUL_" $key) $given }}
{{- else if $secret }}
- name: HOOKHAUL_{{ $key }}
  valueFrom:
    secretKeyRef:
      name: {{ $secret | quote }}
      key: {{ $key }}
      optional: {{ not (has $key $required) }}
{{- else if has $key $required }}
{{- fail (printf "%s is required: set existingSecret to a Secret with that key, or set secrets.%s" $key $key) }}
{{- end }}
{{- end }}
{{- end }}

{{/* A role's settings as text: its own, over those of all roles, over what the chart works out. */}}
{{- define "hookhaul.settings" -}}
{{- $values := .root.Values }}
{{- $derived := dict
  "METRICS_LISTEN" (print $values.listenAddress ":9464")
  "SHUTDOWN_GRACE" (print (int $values.shutdownGraceSeconds) "s")
  "PUBLIC_URL" (include "hookhaul.publicUrl" .root) }}
{{- if eq .role "ingest" }}
{{- $_ := set $derived "LISTEN" (print $values.listenAddress ":8080") }}
{{- $_ := set $derived "PORTAL_LISTEN" (print $values.listenAddress ":8081") }}
{{- if and $values.ingress.api.enabled (or $values.settings.OIDC_ISSUER ($values.ingest.settings).OIDC_ISSUER) }}
{{- $_ := set $derived "OPERATORS_URL" (printf "%s://%s" (empty $values.ingress.api.tlsSecretName | ternary "http" "https") $values.ingress.api.host) }}
{{- end }}
{{- end }}
{{- if $values.privateCa.receivers }}
{{- $_ := set $derived "EXTRA_CA_FILE" "/etc/hookhaul/ca/receivers.crt" }}
{{- end }}
{{- if include "hookhaul.clientCertificate" . }}
{{- $_ := set $derived "CLIENT_CERT_FILE" "/etc/hookhaul/client/tls.crt" }}
{{- $_ := set $derived "CLIENT_KEY_FILE" "/etc/hookhaul/client/tls.key" }}
{{- end }}
{{- if include "hookhaul.portalLogo" . }}
{{- $_ := set $derived "PORTAL_LOGO_FILE" (print "/etc/hookhaul/logo/" ($values.portalLogo.key | default "logo")) }}
{{- end }}
{{- $text := dict }}
{{- range $layer := list $derived $values.settings (get $values .role).settings }}
{{- range $key, $value := $layer }}
{{- if kindIs "slice" $value }}
{{- $value = join "," $value }}
{{- else if kindIs "float64" $value }}
{{- /* Helm would print 1048576 as 1.048576e+06. */}}
{{- $value = int64 $value }}
{{- end }}
{{- $_ := set $text $key (toString $value) }}
{{- end }}
{{- end }}
{{- toYaml $text }}
{{- end }}

{{/* Without an Ingress, links lead to the port-forward that the notes suggest. */}}
{{- define "hookhaul.publicUrl" -}}
{{- $url := "http://localhost:8080" }}
{{- range list .Values.ingress.api .Values.ingress.portal }}
{{- if .enabled }}
{{- $url = printf "%s://%s" (empty .tlsSecretName | ternary "http" "https") .host }}
{{- end }}
{{- end }}
{{- .Values.settings.PUBLIC_URL | default $url }}
{{- end }}

{{/* The collector; empty for the roles that make no spans. */}}
{{- define "hookhaul.tracesEndpoint" -}}
{{- if has .role (list "ingest" "dispatcher") }}{{ (.root.Values.traces).endpoint | default "" }}{{ end }}
{{- end }}

{{/* The Secret at /etc/hookhaul/client; empty for the roles that send nothing. */}}
{{- define "hookhaul.clientCertificate" -}}
{{- if eq .role "dispatcher" }}{{ (.root.Values.clientCertificate).secretName | default "" }}{{ end }}
{{- end }}

{{/* The ConfigMap at /etc/hookhaul/logo; empty for the roles that serve no portal. */}}
{{- define "hookhaul.portalLogo" -}}
{{- if eq .role "ingest" }}{{ (.root.Values.portalLogo).configMapName | default "" }}{{ end }}
{{- end }}

{{/* The sources of the volume at /etc/hookhaul/ca; empty without a private CA. */}}
{{- define "hookhaul.caSources" -}}
{{- range $name, $ca := .Values.privateCa }}
{{- if $ca }}
- {{ empty $ca.secretName | ternary "configMap" "secret" }}:
    name: {{ $ca.secretName | default $ca.configMapName | quote }}
    items:
      - key: {{ $ca.key | default "ca.crt" | quote }}
        path: {{ $name }}.crt
{{- end }}
{{- end }}
{{- end }}
