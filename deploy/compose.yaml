# POSTGRES_PASSWORD=... docker compose --file deploy/compose.yaml up
name: orchmon

x-orchmon: &orchmon
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  environment:
    ORCHMON_DATABASE_URL: postgres://orchmon:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/orchmon
    ORCHMON_BROKER_URL: redis://redis/0
    ORCHMON_BASE_URL: ${ORCHMON_BASE_URL:-http://127.0.0.1:8000}
    ORCHMON_SMTP_URL: ${ORCHMON_SMTP_URL:-}
    ORCHMON_MAIL_FROM: ${ORCHMON_MAIL_FROM:-}
    ORCHMON_KEEP_DAYS: ${ORCHMON_KEEP_DAYS:-}
    ORCHMON_TIME_ZONE: ${ORCHMON_TIME_ZONE:-}
  volumes: [home:/var/lib/orchmon]
  depends_on:
    migrate: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: orchmon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, orchmon]
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
  migrate:
    <<: *orchmon
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
  web:
    <<: *orchmon
    command: [web, --host, 0.0.0.0, --processes, "2"]
    ports: ["127.0.0.1:8000:8000"]
  worker-1: &worker
    <<: *orchmon
    command: [worker, --name, worker-1, --slots, "8"]
    stop_grace_period: 1h
  worker-2:
    <<: *worker
    command: [worker, --name, worker-2, --slots, "8"]

volumes:
  database:
  home:
