# docker compose up --build --detach
# docker compose run --rm crawlctl start https://example.com
#
# WORKERS=8 in .env sets the number of workers. Unlike --scale, it outlasts the next `up`.
# WORKER_FLAGS=--allow-code lets them run spiders.
# The profile `s3` adds an object store for the bodies: see docs/object-storage.md.
#
# Before the first start, set POSTGRES_PASSWORD (letters and digits: it goes into a URL) in the
# environment or in .env. The default suits only a machine that you have to yourself.

name: crawlctl

x-crawlctl: &crawlctl
  # Built by `migrate`, which all the others wait for. A new release has a new tag, so it is built.
  image: crawlctl:0.8.0
  pull_policy: never
  environment:
    CRAWLCTL_DATABASE_URL: postgresql://crawlctl:${POSTGRES_PASSWORD:-crawlctl}@postgres:5432/crawlctl
    CRAWLCTL_WEB_UI: http://127.0.0.1:${WEB_UI_PORT:-8233}
    TEMPORAL_ADDRESS: temporal:7233
    TEMPORAL_NAMESPACE: default
    # These are passed on only if they are set.
    CRAWLCTL_BODY_STORE:
    AWS_ENDPOINT_URL:
    AWS_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
  depends_on:
    migrate:
      condition: service_completed_successfully
    temporal-namespace:
      condition: service_completed_successfully

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # rotates, which the default driver does not

x-worker: &worker
  <<: [*crawlctl, *service]
  # A worker finishes what is in flight within 30 s. Its health check is in the image.
  stop_grace_period: 40s

services:
  postgres:
    <<: *service
    image: postgres:18.6
    # Temporal may take 100 connections and each worker takes 10, so this is room for 50.
    command: >-
      postgres
      -c max_connections=650
      -c shared_buffers=512MB
      -c work_mem=16MB
      -c max_wal_size=2GB
      -c checkpoint_timeout=15min
      -c autovacuum_naptime=10s
      -c autovacuum_vacuum_scale_factor=0.05
      -c autovacuum_vacuum_cost_limit=2000
      -c random_page_cost=1.1
      -c jit=off
      -c log_min_error_statement=panic
      -c log_error_verbosity=terse
    environment:
      POSTGRES_USER: crawlctl
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-crawlctl}
      POSTGRES_DB: crawlctl
    volumes:
      - postgres:/var/lib/postgresql
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    shm_size: 256mb
    stop_grace_period: 60s
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on the socket too early.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=crawlctl]
      interval: 3s
      timeout: 3s
      retries: 10
      start_period: 5m

  temporal-schema:
    image: temporalio/admin-tools:1.31.2
    entrypoint: [/bin/sh, /deploy/temporal-schema.sh]
    environment:
      SQL_PASSWORD: ${POSTGRES_PASSWORD:-crawlctl}
    volumes:
      - ./deploy:/deploy:ro
    depends_on:
      postgres:
        condition: service_healthy

  temporal:
    <<: *service
    image: temporalio/server:1.31.2
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: crawlctl
      POSTGRES_PWD: ${POSTGRES_PASSWORD:-crawlctl}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/crawlctl.yaml
    volumes:
      - ./deploy/temporal-config.yaml:/etc/temporal/config/dynamicconfig/crawlctl.yaml:ro
    ports:
      - 127.0.0.1:${TEMPORAL_PORT:-7233}:7233
    depends_on:
      temporal-schema:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, nc, -z, localhost, "7233"]
      interval: 3s
      timeout: 3s
      retries: 10
      start_period: 60s

  temporal-namespace:
    image: temporalio/admin-tools:1.31.2
    entrypoint: [/bin/sh, /deploy/temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    volumes:
      - ./deploy:/deploy:ro
    depends_on:
      temporal:
        condition: service_healthy

  temporal-ui:
    <<: *service
    image: temporalio/ui:2.53.0
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DISABLE_NEWS_FETCH: "true"
      TEMPORAL_CSRF_COOKIE_INSECURE: "true" # Safari drops a secure cookie over plain http
    ports:
      - 127.0.0.1:${WEB_UI_PORT:-8233}:8080
    depends_on:
      temporal:
        condition: service_healthy
    healthcheck:
      test: [CMD, nc, -z, localhost, "8080"]
      interval: 10s
      timeout: 3s

  s3:
    <<: *service
    profiles: [s3]
    image: chrislusf/seaweedfs:4.18
    # Only the S3 port asks for the key, so the other ports stay inside the container.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1000 -volume.max=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:-crawlctl}
      AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:-crawlctl}
    volumes:
      - s3:/data
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8333"]
      interval: 3s
      timeout: 3s
      start_period: 60s

  migrate:
    <<: *crawlctl
    build:
      context: .
      target: browser
    command: [migrate]
    healthcheck:
      disable: true
    depends_on:
      postgres:
        condition: service_healthy

  worker:
    <<: *worker
    command: worker --metrics-port 9090 --metrics-host 0.0.0.0 ${WORKER_FLAGS:-}
    deploy:
      replicas: ${WORKERS:-1}

  browser-worker:
    <<: *worker
    profiles: [browser]
    command: worker --browser --metrics-port 9090 --metrics-host 0.0.0.0 ${WORKER_FLAGS:-}
    deploy:
      replicas: ${BROWSER_WORKERS:-1}
    shm_size: 1gb

  # For `docker compose run`. The profile keeps `up` from starting it.
  crawlctl:
    <<: *crawlctl
    profiles: [command]
    user: root # until the entry point has become the owner of the host's folder
    entrypoint: [tini, --, /bin/sh, /deploy/as-folder-owner.sh, crawlctl]
    command: [status]
    working_dir: /host
    volumes:
      - ${PWD:-.}:/host
      - ./deploy:/deploy:ro
    healthcheck:
      disable: true

volumes:
  postgres:
  s3:
