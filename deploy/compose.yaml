# The grown installation on one Docker host. docs/operations.md has the steps.
name: compute-tide

x-tide: &tide
  build: ..
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  env_file: .env
  environment:
    DATABASE_URL: postgres://tide:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/tide
    TIDE_BROKER_URL: redis://redis/0
    TIDE_PUBLIC_URL: https://${TIDE_DOMAIN:?set it in deploy/.env}
    TIDE_PROXY_COUNT: "1"
    TIDE_LOG_FORMAT: json
  volumes:
    - data:/data
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  migrate:
    <<: *tide
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *tide
    command: [serve, --only, web, --host, 0.0.0.0, --web-processes, "4"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      timeout: 10s

  worker:
    <<: *tide
    command: [serve, --only, worker]
    hostname: worker # local pools are bound to a host's name, which would otherwise change with the container

  beat:
    <<: *tide
    command: [serve, --only, beat]

  proxy:
    image: caddy:2
    command: [caddy, reverse-proxy, --from, "${TIDE_DOMAIN}", --to, "web:8000"]
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes:
      - certificates:/data
    depends_on: [web]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tide
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tide]
      interval: 5s
      retries: 20

  redis:
    image: redis:7
    # Messages are only hints, so nothing needs to survive a restart.
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    restart: unless-stopped

volumes:
  certificates:
  data:
  database:
