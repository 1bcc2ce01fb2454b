{{- range $name, $ingress := .Values.ingress }}
{{- if $ingress.enabled }}
{{- $host := required (printf "ingress.%s.host is required when that Ingress is enabled" $name) $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "hookhaul.metadata" (dict "root" $ "role" "ingest" "suffix" $name "annotations" $ingress.annotations) | nindent 2 }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecretName }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "hookhaul.fullname" $ }}-{{ $name }}
                port: { name: http }
{{- end }}
{{- end }}
