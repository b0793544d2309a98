# Nothing else may come in to any pod.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: monitoring
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}  # where Prometheus runs
      ports: [{port: 9112}]
---
# The node checks these callers itself.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: node
spec:
  podSelector:
    matchLabels: {app: hilum-node}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 11112}, {port: 8112}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: {app: redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [hilum-node, hilum-worker]}]
      ports: [{port: 6379}]
---
# Workers decode what senders send, and run plugins. They reach only Redis and DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
spec:
  podSelector:
    matchLabels: {app: hilum-worker}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app: redis}
      ports: [{port: 6379}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
