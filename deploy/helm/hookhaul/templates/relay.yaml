{{- $relay := .Values.relay | default dict }}
{{- if $relay.enabled }}
{{- $context := dict "root" . "role" "relay" }}
{{- $selector := include "hookhaul.selectorLabels" $context }}
{{- $secret := required "relay.existingSecret is required: a Secret with the keys OUTBOX_DATABASE_URL and API_KEY" $relay.existingSecret }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "hookhaul.metadata" $context | nindent 2 }}
spec:
  replicas: {{ $relay.replicas }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) ($relay.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $relay.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "hookhaul.pod" $context | nindent 6 }}
      containers:
        - name: relay
          args: [relay, --table, {{ $relay.table | quote }}]
          {{- /* It is a client, and gets none of the roles' secrets. */}}
          {{- $url := printf "http://%s-api:%d" (include "hookhaul.fullname" .) (int .Values.service.api.port) }}
          {{- $env := list (dict "name" "HOOKHAUL_URL" "value" $url) }}
          {{- range $name, $key := dict "HOOKHAUL_API_KEY" "API_KEY" "OUTBOX_DATABASE_URL" "OUTBOX_DATABASE_URL" }}
          {{- $env = append $env (dict "name" $name "valueFrom" (dict "secretKeyRef" (dict "name" $secret "key" $key))) }}
          {{- end }}
          {{- include "hookhaul.container" (merge (dict "env" (toYaml $env)) $context) | nindent 10 }}
{{- if .Values.networkPolicy.enabled }}
{{- $ingest := dict "root" . "role" "ingest" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "hookhaul.metadata" $context | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- $selector | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - ports: [{ port: 8080 }]
      to:
        - podSelector:
            matchLabels: {{- include "hookhaul.selectorLabels" $ingest | nindent 14 }}
    {{- with .Values.networkPolicy.serversEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "hookhaul.metadata" (merge (dict "suffix" "from-relay") $ingest) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "hookhaul.selectorLabels" $ingest | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: api }]
      from:
        - podSelector:
            matchLabels: {{- $selector | nindent 14 }}
{{- end }}
{{- end }}
