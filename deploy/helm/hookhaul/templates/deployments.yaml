{{- range $role := include "hookhaul.roles" . | splitList " " }}
{{- $own := get $.Values $role }}
{{- $context := dict "root" $ "role" $role }}
{{- $selector := include "hookhaul.selectorLabels" $context }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "hookhaul.metadata" $context | nindent 2 }}
spec:
  {{- if not ($own.autoscaling).enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  # A new pod turns ready only after the migration, however long that takes.
  progressDeadlineSeconds: {{ include "hookhaul.upgradeDeadline" $ }}
  strategy:
    rollingUpdate:
      # No old pod goes until a new one is ready.
      maxUnavailable: 0
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) ($own.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        checksum/secrets: {{ toJson $.Values.secrets | sha256sum | quote }}
        {{- with $own.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "hookhaul.pod" $context | nindent 6 }}
      # The preStop sleep, the drain, and time to exit.
      terminationGracePeriodSeconds: {{ add 5 $.Values.shutdownGraceSeconds 10 }}
      containers:
        - name: {{ $role }}
          args: [{{ $role }}]
          {{- include "hookhaul.container" $context | nindent 10 }}
          ports:
            - { name: metrics, containerPort: 9464 }
          {{- if eq $role "ingest" }}
            - { name: api, containerPort: 8080 }
            - { name: portal, containerPort: 8081 }
          lifecycle:
            # Serve on until load balancers have heard that this pod is leaving.
            preStop:
              sleep: { seconds: 5 }
          {{- end }}
          # /healthz answers during a migration too, so neither of these two cuts one short.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            {{- if eq $role "ingest" }}
            # It stays in its Services without PostgreSQL, so that publishers get a 503 and not a dead port.
            httpGet: { path: /startedz, port: metrics }
            {{- else }}
            httpGet: { path: /readyz, port: metrics }
            {{- end }}
            periodSeconds: 5
            timeoutSeconds: 3
      {{- with pick $own "topologySpreadConstraints" }}
      {{- toYaml . | nindent 6 }}
      {{- else }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
        {{- end }}
      {{- end }}
{{- end }}
