image:
  # Required: where you pushed the image built from deploy/Dockerfile.
  repository: ""
  # Defaults to the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret of yours with the keys DATABASE_URL, AMQP_URL, ADMIN_KEY and ENCRYPTION_KEY,
# and DATABASE_READ_URL, OIDC_CLIENT_SECRET, SMTP_URL and PROXY_URL if you use them.
existingSecret: ""

# The same keys, for a Secret that the chart makes. They win over existingSecret.
secrets: {}

# Any other setting, without its HOOKHAUL_ prefix. A change restarts the pods.
settings: {}
#  RETRY_DELAYS: [1m, 5m, 30m, 2h]
#  REQUIRE_HTTPS: true
#  OIDC_ISSUER: https://login.example.com
#  OIDC_CLIENT_ID: hookhaul
#  OIDC_ADMIN_GROUPS: [platform]
#  PORTAL_LISTEN_OPERATORS: false

# More variables for every role. One named HOOKHAUL_<KEY> replaces what the chart would set,
# which is how a URL is put together from an operator's Secret: see examples/.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Each takes secretName or configMapName, and a key (default ca.crt),
# and is mounted as /etc/hookhaul/ca/<name>.crt.
privateCa:
  # For DATABASE_URL: ?sslmode=verify-full&sslrootcert=/etc/hookhaul/ca/database.crt
  database: {}
  # For AMQP_URL: ?cacertfile=/etc/hookhaul/ca/broker.crt
  broker: {}
  # Sets EXTRA_CA_FILE, for endpoints.
  receivers: {}

# A Secret with tls.crt and tls.key, which dispatchers show to endpoints that ask for a certificate.
# Sets CLIENT_CERT_FILE and CLIENT_KEY_FILE.
clientCertificate:
  secretName: ""

# A ConfigMap with the portal's logo under `key`. Sets PORTAL_LOGO_FILE. The colour is settings.PORTAL_ACCENT.
portalLogo:
  configMapName: ""
  key: logo

# The longest drain. The pods' grace period follows from it.
shutdownGraceSeconds: 70

upgrade:
  # How long a rollout, migration included, may go without a new ready pod before it is reported
  # as failed; the old pods stay even then. Also the time that the finish gets.
  deadlineSeconds: 3600
  # Set this to the database format that the notes name, once you will not roll back. A Job then
  # runs `hookhaul migrate --finish`. Left in place, it does not finish a later release's upgrade.
  finishFormat: 0

# "[::]" on an IPv6 cluster.
listenAddress: 0.0.0.0

# Each role also takes settings, podAnnotations, podLabels, nodeSelector, tolerations,
# affinity, topologySpreadConstraints and priorityClassName.
ingest:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 128Mi }
    limits: { memory: 512Mi }
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    targetCpuPercent: 80
    extraMetrics: []

dispatcher:
  replicas: 2
  resources:
    requests: { cpu: 500m, memory: 256Mi }
    limits: { memory: 512Mi }
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    targetCpuPercent: 80
    extraMetrics: []

scheduler:
  replicas: 2
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 256Mi }
  disruptionBudget:
    enabled: true
    maxUnavailable: 1

# `hookhaul relay`, which publishes the rows of an outbox in a PostgreSQL of yours. Replicas take turns.
# It also takes podAnnotations, podLabels, nodeSelector, tolerations, affinity and priorityClassName.
relay:
  enabled: false
  # A Secret of yours with the keys OUTBOX_DATABASE_URL and API_KEY, a key that may publish.
  existingSecret: ""
  table: webhook_outbox
  replicas: 2
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 256Mi }

# OpenTelemetry traces from ingest and the dispatchers. Any other OTEL_* variable goes in extraEnv.
traces:
  # The collector's OTLP/HTTP address, such as http://collector:4318.
  endpoint: ""
  # The share of events to trace, of those whose publisher has not chosen.
  sampleRatio: 1

# The API also serves the portal. The portal's own address serves only the portal and JWKS,
# so it can face customers while the API stays private.
service:
  api:
    type: ClusterIP
    port: 8080
    annotations: {}
  portal:
    type: ClusterIP
    port: 8080
    annotations: {}

# PUBLIC_URL follows the portal's host, or else the API's, unless settings gives it.
ingress:
  api:
    enabled: false
    className: ""
    host: ""
    tlsSecretName: ""
    annotations: {}
  portal:
    enabled: false
    className: ""
    host: ""
    tlsSecretName: ""
    annotations: {}

networkPolicy:
  enabled: false
  # Who may connect, as NetworkPolicy peers. An empty list admits nobody.
  # With ingress.api, add your ingress controller to apiFrom.
  apiFrom:
    - podSelector: {}
  portalFrom:
    - namespaceSelector: {}
    - ipBlock: { cidr: 0.0.0.0/0 }
    - ipBlock: { cidr: "::/0" }
  metricsFrom:
    - namespaceSelector: {}
  # Egress rules for every role, beside DNS: PostgreSQL and RabbitMQ. Narrow them with `to`.
  serversEgress:
    - ports: [{ port: 5432 }, { port: 6432 }, { port: 5671 }, { port: 5672 }]
  # The identity provider, with OIDC_ISSUER.
  ingestEgress: []
  # Dispatchers also reach public addresses and ALLOW_NETWORKS. Add your proxy here.
  dispatcherEgress: []
  # The trace collector, if traces.endpoint is set. For ingest and the dispatchers.
  tracesEgress:
    - ports: [{ port: 4318 }]
  # The mail server.
  schedulerEgress:
    - ports: [{ port: 25 }, { port: 465 }, { port: 587 }]

# The first two need the Prometheus Operator, the third Grafana's dashboard sidecar.
monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
    # Where you keep docs/runbook.md; alerts link to their entry in it.
    runbookUrl: ""
  dashboards:
    enabled: false
    labels:
      grafana_dashboard: "1"

serviceAccount:
  create: true
  name: ""
  annotations: {}

# These two meet the restricted Pod Security profile.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

fullnameOverride: ""
