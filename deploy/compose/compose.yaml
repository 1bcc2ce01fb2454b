# One machine with everything on it. docs/deploying.md says how to make the .env file.
name: hookhaul

x-settings: &settings
  HOOKHAUL_DATABASE_URL: postgres://hookhaul:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/hookhaul
  HOOKHAUL_AMQP_URL: amqp://hookhaul:${RABBITMQ_PASSWORD:?set it in .env}@rabbitmq:5672/%2f
  HOOKHAUL_ENCRYPTION_KEY: ${ENCRYPTION_KEY:?set it in .env}
  HOOKHAUL_PUBLIC_URL: ${PUBLIC_URL:-http://localhost:8080}
  HOOKHAUL_ALLOW_NETWORKS: ${ALLOW_NETWORKS:-}

# Roles wait for their servers, so the order of starting does not matter.
x-role: &role
  build: { context: ../.., dockerfile: deploy/Dockerfile }
  environment: *settings
  depends_on: [postgres, rabbitmq]
  restart: unless-stopped
  stop_grace_period: 80s
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  ingest:
    <<: *role
    command: [ingest]
    environment:
      <<: *settings
      HOOKHAUL_ADMIN_KEY: ${ADMIN_KEY:?set it in .env}
    ports: [127.0.0.1:8080:8080]

  dispatcher:
    <<: *role
    command: [dispatcher]

  scheduler:
    <<: *role
    command: [scheduler]

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: hookhaul
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql]

  rabbitmq:
    image: rabbitmq:4.2
    # RabbitMQ files its data under its host name.
    hostname: rabbitmq
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: hookhaul
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD}
    ports: [127.0.0.1:5672:5672]
    volumes: [rabbitmq:/var/lib/rabbitmq]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: [127.0.0.1:9090:9090]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/hookhaul/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/hookhaul/dashboards/hookhaul-deliveries.json
    ports: [127.0.0.1:3000:3000]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/hookhaul.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/hookhaul.yaml:ro
      - ../helm/hookhaul/monitoring/dashboards:/etc/hookhaul/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  postgres:
  rabbitmq:
  prometheus:
  grafana:
