# Horus on PostgreSQL and Redis. Put two secrets in .env beside this file, then start it:
#
#   echo "SECRET_KEY=$(openssl rand -hex 32)" >> .env
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 32)" >> .env
#   docker compose up --detach --scale worker=3
#
# The password becomes part of a URL, so keep it to letters and digits.
# Everything else in .env, such as provider keys and HORUS_* settings, reaches the Horus services.
name: horus

x-horus: &horus
  build: .
  init: true
  restart: unless-stopped
  # Keep this above HORUS_SHUTDOWN_SECONDS (25 by default), or Docker kills work that is still ending.
  stop_grace_period: 45s
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgresql://horus:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/horus
    REDIS_URL: redis://redis:6379/0
    SECRET_KEY: ${SECRET_KEY:?set it in .env}
    HORUS_PUBLIC_URL: ${HORUS_PUBLIC_URL:-http://127.0.0.1:8765}
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-horus-health: &horus-health
  interval: 30s
  timeout: 15s
  start_period: 30s

x-store-health: &store-health
  interval: 5s
  timeout: 5s
  retries: 12

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: horus
      POSTGRES_DB: horus
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *store-health
      # Over TCP, because the image's temporary first-start server already answers on the Unix socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "horus"]

  redis:
    image: redis:7
    restart: unless-stopped
    # Nothing is saved: Horus rebuilds from the database whatever Redis loses.
    command: ["redis-server", "--save", ""]
    healthcheck:
      <<: *store-health
      test: ["CMD", "redis-cli", "ping"]

  migrate:
    <<: *horus
    command: ["horus", "migrate"]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *horus
    command: ["horus", "web", "--host", "0.0.0.0", "--port", "8765"]
    ports:
      - 127.0.0.1:8765:8765
    healthcheck:
      <<: *horus-health
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8765/api/health", timeout=10)

  beat:
    <<: *horus
    command: ["horus", "beat"]
    deploy:
      replicas: 2
    healthcheck:
      <<: *horus-health
      test: ["CMD", "horus", "ping", "beat"]

  worker:
    <<: *horus
    command: ["horus", "worker"]
    healthcheck:
      <<: *horus-health
      test: ["CMD", "horus", "ping", "worker"]

volumes:
  postgres:
