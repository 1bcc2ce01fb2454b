# For a CloudNativePG Cluster named hookhaul-db in the release's namespace:
#
#   apiVersion: postgresql.cnpg.io/v1
#   kind: Cluster
#   metadata: { name: hookhaul-db }
#   spec:
#     instances: 3
#     storage: { size: 50Gi }
#     postgresql:
#       synchronous: { method: any, number: 1 }
#     bootstrap:
#       initdb: { database: hookhaul, owner: hookhaul }
#
# The Secret hookhaul holds AMQP_URL, ADMIN_KEY and ENCRYPTION_KEY.
existingSecret: hookhaul

privateCa:
  database: { secretName: hookhaul-db-ca }

extraEnv:
  - name: CNPG_URI
    valueFrom:
      secretKeyRef: { name: hookhaul-db-app, key: uri }
  - name: HOOKHAUL_DATABASE_URL
    value: $(CNPG_URI)?sslmode=verify-full&sslrootcert=/etc/hookhaul/ca/database.crt
