# Added to compose.yaml when SSEBENCH_LEDGER is `postgres`. Only the proxy can reach the database.
services:
  litellm:
    environment:
      SSE_PROXY_LEDGER: postgresql://database/ssebench
      PGUSER: ${SSE_PROXY_DATABASE_USER:-}
      PGPASSWORD: ${SSE_PROXY_DATABASE_PASSWORD:-}
    networks: [default, database]
    depends_on: [database]

  database:
    image: ${SSE_PROXY_DATABASE_IMAGE:-unset}
    pull_policy: never
    environment:
      POSTGRES_USER: ${SSE_PROXY_DATABASE_USER:-}
      POSTGRES_PASSWORD: ${SSE_PROXY_DATABASE_PASSWORD:-}
    networks: [database]
    volumes: ["postgres_ledger:/var/lib/postgresql"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    cpus: 1
    mem_limit: 1g
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: "2"}

networks:
  database:
    internal: true

volumes:
  postgres_ledger:
