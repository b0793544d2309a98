# A PACS, a node, Redis and workers on one machine. docs/deploy.md has the steps.
name: hilum

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-hilum: &hilum
  <<: *confined
  image: hilum:cpu
  build: {context: ../.., dockerfile: deploy/Dockerfile, target: cpu}
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 60s
  environment:
    HILUM_BROKER: redis://redis:6379/0
    HILUM_BROKER_PASSWORD_FILE: /run/secrets/redis_password
    HILUM_LOG_FORMAT: json
    HILUM_MONITOR_HOST: 0.0.0.0

services:
  node:
    <<: *hilum
    configs: [{source: hilum, target: /etc/hilum/hilum.toml}]
    secrets: [redis_password, web_certificate, web_key]
    volumes: ["data:/var/lib/hilum", "spool:/var/lib/hilum/spool", /var/cache/hilum]
    networks: [front, queue]
    ports: ["${BIND:-127.0.0.1}:11112:11112", "${BIND:-127.0.0.1}:8112:8112"]

  worker:
    <<: *hilum
    command: [worker]
    secrets: [redis_password]
    volumes: ["spool:/var/lib/hilum/spool", /var/cache/hilum]
    networks: [queue]
    depends_on: [node, redis]

  # It stores nothing: the node queues its jobs again from the ledger.
  redis:
    <<: *confined
    image: redis:8
    user: "999:999"
    read_only: true
    tmpfs: [/tmp]
    entrypoint: [sh, -ec]
    command:
      - |
        printf 'save ""\nrequirepass %s\n' "$$(cat /run/secrets/redis_password)" >/tmp/redis.conf
        exec redis-server /tmp/redis.conf
    healthcheck:
      test: REDISCLI_AUTH=$$(cat /run/secrets/redis_password) redis-cli ping | grep -q PONG
    secrets: [redis_password]
    networks: [queue]

  orthanc:
    <<: *confined
    image: jodogne/orthanc:1.12.9
    entrypoint: [Orthanc, /etc/site/]
    configs:
      - {source: orthanc, target: /etc/site/orthanc.json}
      - {source: route, target: /etc/site/route.lua}
    secrets: [{source: orthanc_users, target: /etc/site/users.json}]
    volumes: ["orthanc:/var/lib/orthanc/db"]
    networks:
      front: {ipv4_address: 172.30.112.10}  # which hilum.toml admits
    ports: ["127.0.0.1:4242:4242", "127.0.0.1:8042:8042"]

  prometheus:
    <<: *confined
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    configs:
      - {source: prometheus, target: /etc/prometheus/prometheus.yml}
      - {source: alerts, target: /etc/prometheus/alerts.yml}
    volumes: ["prometheus:/prometheus"]
    networks: [front, queue]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *confined
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/hilum.json
    configs:
      - {source: datasource, target: /etc/grafana/provisioning/datasources/prometheus.yml}
      - {source: dashboard, target: /etc/grafana/hilum.json}
    secrets: [grafana_password]
    volumes: ["grafana:/var/lib/grafana"]
    networks: [front]
    ports: ["127.0.0.1:3000:3000"]

networks:
  front:
    ipam:
      config: [{subnet: 172.30.112.0/24, ip_range: 172.30.112.128/25}]
  queue: {internal: true}

volumes: {data: {}, spool: {}, orthanc: {}, prometheus: {}, grafana: {}}

configs:
  hilum: {file: hilum.toml}
  orthanc: {file: orthanc.json}
  route: {file: route.lua}
  prometheus: {file: ../monitoring/prometheus.yml}
  alerts: {file: ../monitoring/alerts.yml}
  datasource: {file: ../monitoring/datasource.yml}
  dashboard: {file: ../monitoring/dashboard.json}

secrets:
  redis_password: {file: secrets/redis_password}
  orthanc_users: {file: secrets/orthanc_users.json}
  grafana_password: {file: secrets/grafana_password}
  web_certificate: {file: secrets/web_certificate}
  web_key: {file: secrets/web_key}
