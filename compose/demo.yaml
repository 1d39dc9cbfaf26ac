# The demo's web UI and catalog. `ssebench demo up` fills in the variables, and gives the web UI its command,
# and the user's settings and folders. A run with a model starts the proxy in the same project.
x-service: &service
  image: ${SSE_DEMO_IMAGE:-unset}
  pull_policy: never
  # The web UI reaches the proxy and the catalog on the host's loopback, and nothing listens elsewhere.
  network_mode: host
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  cpus: 1
  mem_limit: 2g
  pids_limit: 1024
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "2"}

services:
  catalog:
    <<: *service
    command: [ssebench, catalog, serve, --port, "${SSE_DEMO_CATALOG_PORT:-8090}"]
    read_only: true
    labels:
      ssebench.demo: "true"
      ssebench.demo-port: ${SSE_DEMO_CATALOG_PORT:-8090}
    volumes:
      - web-code:/opt/web/ssebench:ro

  webui:
    <<: *service
    labels:
      ssebench.demo: "true"
      ssebench.demo-port: ${SSE_DEMO_WEBUI_PORT:-3001}
    volumes:
      - web-code:/opt/web/ssebench:ro

volumes:
  web-code:
    external: true
    name: ${SSE_DEMO_CODE:-unset}
