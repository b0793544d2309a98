# The names are Compose's. In Kubernetes they are hilum-node.hilum.svc and hilum-worker.hilum.svc.cluster.local.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: hilum
    static_configs:
      - targets: ["node:9112"]
  - job_name: hilum-worker
    dns_sd_configs:
      - {names: [worker], type: A, port: 9112}
