# The ledger is SQLite, which needs a block device and not NFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hilum-data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
# The node and every worker mount this. Its file system needs hard links, and flock across machines.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hilum-spool
spec:
  storageClassName: shared  # one of yours that gives ReadWriteMany
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Ti}
