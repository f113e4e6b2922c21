name: warmstart

services:
  warmstart:
    build: .
    # These are the flags of `warmstart serve`.
    command: ["--workers", "1"]
    environment:
      WARMSTART_API_KEY: ${WARMSTART_API_KEY:?set it to a long random key, as docs/reference/service.md shows}
      # The password is not in the URL, so it may hold any character.
      WARMSTART_STORE: postgresql://warmstart@postgres/warmstart
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to a long random password, as docs/reference/service.md shows}
      WARMSTART_ITEMS: ${WARMSTART_ITEMS:+/items.csv}
    ports:
      - 127.0.0.1:${WARMSTART_PORT:-8000}:8000
    volumes:
      - model:/data
      # Compose has no optional mount, so /dev/null stands in for an absent items file.
      - type: bind
        source: ${WARMSTART_ITEMS:-/dev/null}
        target: /items.csv
        read_only: true
        bind:
          create_host_path: false
    # A killed service leaves a copy of its model in /tmp.
    tmpfs: /tmp
    depends_on:
      postgres:
        condition: service_healthy
    # The service gives the requests in hand 30 seconds.
    stop_grace_period: 40s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: warmstart
      POSTGRES_PASSWORD: *password
    volumes:
      - events:/var/lib/postgresql/data
    healthcheck:
      # It asks over TCP, since the temporary server of the first start listens only on a socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "warmstart"]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

volumes:
  model:
  events:
