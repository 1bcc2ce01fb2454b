# For a RabbitmqCluster named hookhaul-mq in the release's namespace, whose certificate names
# the host hookhaul-mq:
#
#   apiVersion: rabbitmq.com/v1beta1
#   kind: RabbitmqCluster
#   metadata: { name: hookhaul-mq }
#   spec:
#     replicas: 3
#     tls: { secretName: hookhaul-mq-tls, disableNonTLSListeners: true }
#     rabbitmq:
#       additionalConfig: |
#         quorum_queue.continuous_membership_reconciliation.enabled = true
#         quorum_queue.continuous_membership_reconciliation.target_group_size = 3
#         quorum_queue.continuous_membership_reconciliation.interval = 60000
#
# Without those settings, a queue declared while the cluster is still forming stays on the
# nodes that were there. They need RabbitMQ 3.13.
#
# The Secret hookhaul holds DATABASE_URL, ADMIN_KEY and ENCRYPTION_KEY.
# Helm replaces lists: to use both examples, join their extraEnv in one file.
existingSecret: hookhaul

privateCa:
  broker: { secretName: hookhaul-mq-tls }

extraEnv:
  - name: RABBITMQ_USER
    valueFrom:
      secretKeyRef: { name: hookhaul-mq-default-user, key: username }
  - name: RABBITMQ_PASSWORD
    valueFrom:
      secretKeyRef: { name: hookhaul-mq-default-user, key: password }
  - name: HOOKHAUL_AMQP_URL
    value: amqps://$(RABBITMQ_USER):$(RABBITMQ_PASSWORD)@hookhaul-mq:5671/%2f?cacertfile=/etc/hookhaul/ca/broker.crt
