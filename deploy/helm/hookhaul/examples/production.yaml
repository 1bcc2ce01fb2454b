# A public portal, a private API, and everything optional turned on.
existingSecret: hookhaul

settings:
  REQUIRE_HTTPS: true
  PORTAL_NAME: Example Webhooks

ingest:
  autoscaling: { enabled: true }
dispatcher:
  autoscaling: { enabled: true }

ingress:
  portal:
    enabled: true
    className: public
    host: webhooks.example.com
    tlsSecretName: webhooks-tls
  api:
    enabled: true
    className: internal
    host: hookhaul.internal.example.com
    tlsSecretName: hookhaul-internal-tls

networkPolicy:
  enabled: true
  apiFrom:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: internal-ingress }
  metricsFrom:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }

monitoring:
  serviceMonitor: { enabled: true }
  prometheusRule: { enabled: true }
  dashboards: { enabled: true }
