# docs/deploy.md has the steps, and the two secrets to make first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hilum
resources: [namespace.yaml, volumes.yaml, redis.yaml, node.yaml, worker.yaml, network.yaml]
images:
  - {name: hilum, newName: hilum}  # as you pushed it
configMapGenerator:
  - name: hilum-settings
    files: [hilum.toml]
  - name: hilum-environment
    literals:
      - HILUM_BROKER=redis://redis:6379/0
      - HILUM_BROKER_PASSWORD_FILE=/run/secrets/redis/password
      - HILUM_LOG_FORMAT=json
      - HILUM_MONITOR_HOST=0.0.0.0
