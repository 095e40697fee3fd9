# A fleet on one machine. Copy .env.example to .env, fill it in, and run: make infra-up
name: thresher

x-service: &service
  restart: unless-stopped
  logging: {driver: local} # it rotates

x-checks: &checks
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 30s

x-thresher: &thresher
  <<: *service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args: {CHROMIUM: "${CHROMIUM:-false}"}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Provider keys, other settings, and the ${NAME}s that sources use.
  env_file: [{path: sources.env, required: false}]
  environment:
    # The password is kept out of the URL, where it would need escaping.
    THRESHER_DATABASE_URL: postgresql://thresher@postgres:5432/thresher
    PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:?set it in deploy/.env}
    THRESHER_S3_ENDPOINT: http://minio:9000
    THRESHER_S3_BUCKET: thresher
    THRESHER_S3_ACCESS_KEY: thresher
    THRESHER_S3_SECRET_KEY: &minio-password ${MINIO_PASSWORD:?set it in deploy/.env}
    THRESHER_SECRET_KEY: ${THRESHER_SECRET_KEY:?set it in deploy/.env}
  # The spool outlasts a container, and any worker uploads what another left there.
  volumes: [home:/var/lib/thresher]
  depends_on:
    migrate: {condition: service_completed_successfully}

x-daemon: &daemon
  <<: *thresher
  stop_grace_period: 30s # longer than a worker's --drain
  healthcheck:
    <<: *checks
    test:
      - CMD
      - python
      - -c
      - import sys, http.client as h; c = h.HTTPConnection("127.0.0.1:9464"); c.request("GET", "/healthz"); sys.exit(c.getresponse().status != 200)

x-after-the-servers: &after-the-servers
  postgres: {condition: service_healthy}
  minio: {condition: service_healthy}

services:
  postgres:
    <<: *service
    image: postgres:17.10-bookworm
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: thresher
      POSTGRES_PASSWORD: *postgres-password
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: [postgres:/var/lib/postgresql/data]
    shm_size: 256mb
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      # Over TCP, since the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, thresher]

  minio:
    <<: *service
    # MinIO's makers no longer publish an image. This is a maintained fork of their server.
    image: ${MINIO_IMAGE:-pgsty/silo:RELEASE.2026-09-16T00-00-00Z}
    command: [server, /data, --address, "0.0.0.0:9000"]
    environment:
      MINIO_ROOT_USER: thresher
      MINIO_ROOT_PASSWORD: *minio-password
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:${MINIO_PORT:-9000}:9000"]
    volumes: [minio:/data]
    healthcheck:
      <<: *checks
      test: [CMD, mc, ready, local]

  migrate:
    <<: *thresher
    command: [db, migrate]
    restart: "no"
    depends_on: *after-the-servers

  scheduler:
    <<: *daemon
    command: [scheduler, --no-runs, --metrics, "0.0.0.0:9464"]

  worker:
    <<: *daemon
    command: worker --drain 15s --metrics 0.0.0.0:9464 ${WORKER_FLAGS:-}
    deploy: {replicas: "${WORKERS:-2}"}
    shm_size: 1gb # for Chromium

  # To log in: docker compose run --rm cli keys link
  console:
    <<: *daemon
    command: serve --host 0.0.0.0 --port 8000 --url ${CONSOLE_URL:-http://127.0.0.1:${CONSOLE_PORT:-8000}} ${CONSOLE_FLAGS:-}
    ports: ["127.0.0.1:${CONSOLE_PORT:-8000}:8000"]
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - import sys, http.client as h; c = h.HTTPConnection("127.0.0.1:8000"); c.request("GET", "/healthz"); sys.exit(c.getresponse().status != 200)

  # One command: docker compose run --rm cli add shop.yaml
  cli:
    <<: *thresher
    profiles: [cli]
    restart: "no"
    volumes:
      - home:/var/lib/thresher
      - ${SOURCES:-./sources}:/sources:ro
      - ${BACKUPS:-backups}:/backups
    depends_on: *after-the-servers

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes: [./prometheus:/etc/prometheus:ro, prometheus:/prometheus]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    profiles: [monitoring]
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes: [./grafana:/etc/grafana/provisioning:ro, grafana:/var/lib/grafana]
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  backups:
  grafana:
  home:
  minio:
  postgres:
  prometheus:
