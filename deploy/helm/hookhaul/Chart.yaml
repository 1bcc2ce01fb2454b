apiVersion: v2
name: hookhaul
description: Self-hosted webhook delivery on your own PostgreSQL and RabbitMQ
type: application
version: 0.1.0
appVersion: 0.1.0
# The preStop sleep needs 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [webhooks, rabbitmq, postgresql]
annotations:
  artifacthub.io/license: Apache-2.0
  # The format of the database once an upgrade to this release is finished.
  hookhaul/database-format: "2"
