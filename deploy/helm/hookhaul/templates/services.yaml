{{- range $name, $service := .Values.service }}
---
apiVersion: v1
kind: Service
metadata: {{- include "hookhaul.metadata" (dict "root" $ "role" "ingest" "suffix" $name "annotations" $service.annotations) | nindent 2 }}
spec:
  type: {{ $service.type }}
  selector: {{- include "hookhaul.selectorLabels" (dict "root" $ "role" "ingest") | nindent 4 }}
  ports:
    - name: http
      port: {{ $service.port }}
      targetPort: {{ $name }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "hookhaul.metadata" (dict "root" . "role" "metrics") | nindent 2 }}
spec:
  clusterIP: None
  # A pod that has lost its database is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector: {{- include "hookhaul.selectorLabels" (dict "root" .) | nindent 4 }}
  ports:
    - name: metrics
      port: 9464
      targetPort: metrics
