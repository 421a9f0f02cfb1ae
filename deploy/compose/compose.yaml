# Start it with ./up, which makes the passwords. docs/deployment.md has the rest.
name: safeeval

x-locked-down: &locked-down
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  monitor:
    <<: *locked-down
    build: ../..
    init: true
    stop_grace_period: 20s
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      SAFEEVAL_CONFIG: /config/safeeval.yaml
      SAFEEVAL_DATABASE: postgresql://safeeval@postgres/safeeval
      PGPASSWORD: ${POSTGRES_PASSWORD:?run ./up, which writes it to .env}
      SAFEEVAL_TOKEN: ${MONITOR_TOKEN:?run ./up, which writes it to .env}
      SAFEEVAL_TRAFFIC_TOKEN: ${TRAFFIC_TOKEN:?run ./up, which writes it to .env}
      SAFEEVAL_PUBLIC_URL: http://${PUBLIC_HOST:-localhost}:9464
      # From .env or the shell. Add each variable that an `api_key_env` names.
      OPENAI_API_KEY:
      AZURE_OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      ANTHROPIC_AUTH_TOKEN:
      GEMINI_API_KEY:
      GOOGLE_API_KEY:
      AWS_BEARER_TOKEN_BEDROCK:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
      AWS_REGION:
      GOOGLE_CLOUD_PROJECT:
      GOOGLE_CLOUD_LOCATION:
      # For Vertex, mount a service account's JSON under `volumes`, readable by user 10001, and name it here.
      # GOOGLE_APPLICATION_CREDENTIALS: /secrets/google.json
    volumes:
      # The folder and not its files: an editor that saves by renaming would leave a mounted file behind.
      - ./monitor:/config:ro
      - monitor:/data
    ports: ["${BIND_ADDRESS:-127.0.0.1}:9464:9464"]

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: safeeval
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./up, which writes it to .env}
    healthcheck:
      # Over TCP, because the server that first makes the database listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=safeeval]
      interval: 5s
      start_period: 60s
    volumes:
      - postgres:/var/lib/postgresql/data

  prometheus:
    <<: *locked-down
    image: docker.io/prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=400d
      - --web.external-url=http://localhost:9090
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../helm/rules:/etc/prometheus/rules:ro
      - prometheus:/prometheus
    # Neither this nor Alertmanager has a login, so BIND_ADDRESS does not open them.
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *locked-down
    image: docker.io/prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yaml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://localhost:9093
    volumes:
      - ./alertmanager.yaml:/etc/alertmanager/alertmanager.yaml:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    <<: *locked-down
    image: docker.io/grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./up, which writes it to .env}
      GF_SERVER_ROOT_URL: http://${PUBLIC_HOST:-localhost}:3000
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/safety.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/safeeval.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/safeeval.yaml:ro
      - ../helm/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["${BIND_ADDRESS:-127.0.0.1}:3000:3000"]

volumes:
  monitor:
  postgres:
  prometheus:
  alertmanager:
  grafana:
