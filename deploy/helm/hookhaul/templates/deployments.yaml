{{- $caSources := include "hookhaul.caSources" . | fromYamlArray }}
{{- $volumes := .Values.extraVolumes }}
{{- $mounts := .Values.extraVolumeMounts }}
{{- if $caSources }}
{{- $volumes = append $volumes (dict "name" "ca" "projected" (dict "sources" $caSources)) }}
{{- $mounts = append $mounts (dict "name" "ca" "mountPath" "/etc/hookhaul/ca" "readOnly" true) }}
{{- end }}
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
  strategy:
    rollingUpdate:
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
      serviceAccountName: {{ include "hookhaul.serviceAccountName" $ }}
      automountServiceAccountToken: false
      # A Service named hookhaul would inject HOOKHAUL_* variables.
      enableServiceLinks: false
      # The preStop sleep, the drain, and time to exit.
      terminationGracePeriodSeconds: {{ add 5 $.Values.shutdownGraceSeconds 10 }}
      securityContext: {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ $role }}
          image: {{ include "hookhaul.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [{{ $role }}]
          env: {{- include "hookhaul.env" $context | trim | nindent 12 }}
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
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext: {{- toYaml $.Values.securityContext | nindent 12 }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- if not (hasKey $own "topologySpreadConstraints") }}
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
