# All roles in one container, on PostgreSQL. Set the two variables in deploy/.env, each to the
# output of `openssl rand -hex 32`, then: docker compose -f deploy/compose.yaml up
name: byleave

services:
  byleave:
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [serve, "--listen=0.0.0.0:7420", --allow-plaintext]
    environment:
      BYLEAVE_ADMIN_TOKEN: ${BYLEAVE_ADMIN_TOKEN:?set it to the output of openssl rand -hex 32}
      BYLEAVE_DATABASE: postgres://byleave:${POSTGRES_PASSWORD}@postgres/byleave
    # Plaintext stays on loopback. For a team, put a proxy with TLS before it.
    ports: ["127.0.0.1:7420:7420"]
    depends_on:
      postgres: { condition: service_healthy }
    read_only: true
    tmpfs: ["/var/lib/byleave:uid=65532,gid=65532"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: byleave
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 32}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=byleave]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

volumes:
  postgres:
