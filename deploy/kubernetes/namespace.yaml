apiVersion: v1
kind: Namespace
metadata:
  name: hilum
  labels:
    pod-security.kubernetes.io/enforce: restricted
