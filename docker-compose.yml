# kubefit on Postgres and Redis. See docs/guides/operations.md.
#
#   docker compose up --build --detach --wait
#   docker compose exec web kubefit manage token create admin --grant change-clusters --grant manage-jobs

name: kubefit

x-kubefit: &kubefit
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    DATABASE_URL: postgres://kubefit@postgres/kubefit
    PGPASSFILE: /secrets/pgpass
    REDIS_URL: redis://redis:6379/0
    # These are passed on only if set in .env or in the shell.
    KUBEFIT_PUBLIC_URL:
    KUBEFIT_ALLOWED_HOSTS:
    KUBEFIT_TRUSTED_PROXIES:
    KUBEFIT_ANONYMOUS_ACCESS:
    KUBEFIT_RETENTION_DAYS:
    KUBEFIT_JOB_SECONDS:
    KUBEFIT_JOB_MEMORY_MB:
  volumes:
    - data:/data
    - secrets:/secrets:ro
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  # Makes up the database's password on the first start, so that there is no default one.
  password:
    image: postgres:17
    entrypoint: [bash, -euc]
    command:
      - |
        test -s password || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > password
        echo "*:*:*:kubefit:$$(cat password)" > pgpass
        chmod 600 pgpass
        chown 10001 pgpass
    working_dir: /secrets
    volumes:
      - secrets:/secrets

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: kubefit
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes:
      - postgres:/var/lib/postgresql/data
      - secrets:/secrets:ro
    depends_on:
      password:
        condition: service_completed_successfully
    healthcheck:
      # Over TCP, because the image first runs a temporary server on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, kubefit]
      interval: 5s
      retries: 12

  redis:
    image: redis:8
    restart: unless-stopped
    # It carries only job ids, and lost ones are sent again, so it needs no disk.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  migrate:
    <<: *kubefit
    command: [manage, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *kubefit
    command: [serve, --host, 0.0.0.0, --workers, "0"]
    ports:
      - ${KUBEFIT_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as http; http.urlopen('http://127.0.0.1:8000/readyz', timeout=8)"]
      interval: 10s
      timeout: 10s
      start_period: 30s

  worker:
    <<: *kubefit
    command: [worker]
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD, kubefit, worker, --check]
      interval: 30s
      timeout: 20s
      start_period: 90s

volumes:
  data:
  postgres:
  secrets:
