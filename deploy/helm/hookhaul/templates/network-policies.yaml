{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $components := include "hookhaul.roles" . | splitList " " }}
{{- if include "hookhaul.finishes" . }}
{{- $components = append $components "finish" }}
{{- end }}
{{- range $role := $components }}
{{- $context := dict "root" $ "role" $role }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "hookhaul.metadata" $context | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "hookhaul.selectorLabels" $context | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- range $port := eq $role "ingest" | ternary (list "api" "portal" "metrics") (list "metrics") }}
    {{- /* A rule with an empty `from` would admit everybody. */}}
    {{- with get $policy (print $port "From") }}
    - ports: [{ port: {{ $port }} }]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- end }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- with concat $policy.serversEgress (get $policy (print $role "Egress") | default list) }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- with and (include "hookhaul.tracesEndpoint" $context) $policy.tracesEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- if eq $role "dispatcher" }}
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: { cidr: "2000::/3" }
        {{- $settings := include "hookhaul.settings" $context | fromYaml }}
        {{- range get $settings "ALLOW_NETWORKS" | nospace | splitList "," | compact }}
        {{- $oneAddress := contains ":" . | ternary "/128" "/32" }}
        - ipBlock: { cidr: {{ contains "/" . | ternary . (print . $oneAddress) | quote }} }
        {{- end }}
    {{- end }}
{{- end }}
{{- end }}
