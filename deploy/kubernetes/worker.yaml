apiVersion: apps/v1
kind: Deployment
metadata:
  name: hilum-worker
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}  # there may be no GPU to spare
  selector:
    matchLabels: {app: hilum-worker}
  template:
    metadata:
      labels: {app: hilum-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # a Service named hilum would set HILUM_PORT
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      initContainers:
        - name: folders
          image: hilum:gpu
          command: [mkdir, -p, -m, "700", /mnt/spool/hilum]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: spool, mountPath: /mnt/spool}
      containers:
        - name: worker
          image: hilum:gpu
          args: [worker]
          envFrom:
            - configMapRef: {name: hilum-environment}
          env:
            - {name: HILUM_DEVICE, value: cuda}  # so that a pod without its GPU never becomes ready
          ports:
            - {name: monitor, containerPort: 9112}
          startupProbe:
            httpGet: {path: /readyz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: monitor}
            timeoutSeconds: 5
          resources:  # no CPU limit: the threads are counted from the machine's cores
            requests: {cpu: "4", memory: 4Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          securityContext: *confined
          volumeMounts:
            - {name: spool, mountPath: /var/lib/hilum/spool, subPath: hilum}
            - {name: redis, mountPath: /run/secrets/redis, readOnly: true}
            - {name: cache, mountPath: /var/cache/hilum}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: spool, persistentVolumeClaim: {claimName: hilum-spool}}
        - {name: redis, secret: {secretName: hilum-redis}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# For Prometheus, which finds each worker by DNS.
apiVersion: v1
kind: Service
metadata:
  name: hilum-worker
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: hilum-worker}
  ports:
    - {name: monitor, port: 9112, targetPort: monitor}
