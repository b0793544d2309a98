apiVersion: apps/v1
kind: Deployment
metadata:
  name: hilum-node
spec:
  replicas: 1  # a data folder has one node
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: hilum-node}
  template:
    metadata:
      labels: {app: hilum-node}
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
      initContainers:
        # A volume's root belongs to root, and only Hilum's user may read these folders.
        - name: folders
          image: hilum:cpu
          command: [mkdir, -p, -m, "700", /mnt/data/hilum, /mnt/spool/hilum]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /mnt/data}
            - {name: spool, mountPath: /mnt/spool}
      containers:
        - name: node
          image: hilum:cpu
          args: [serve]
          envFrom:
            - configMapRef: {name: hilum-environment}
          ports:
            - {name: dicom, containerPort: 11112}
            - {name: https, containerPort: 8112}
            - {name: monitor, containerPort: 9112}
          startupProbe:  # an upgrade migrates the ledger first
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: monitor}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 8Gi}
          securityContext: *confined
          volumeMounts:
            - {name: data, mountPath: /var/lib/hilum, subPath: hilum}
            - {name: spool, mountPath: /var/lib/hilum/spool, subPath: hilum}
            - {name: settings, mountPath: /etc/hilum, readOnly: true}
            - {name: redis, mountPath: /run/secrets/redis, readOnly: true}
            - {name: web, mountPath: /run/secrets/web, readOnly: true}
            - {name: cache, mountPath: /var/cache/hilum}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: hilum-data}}
        - {name: spool, persistentVolumeClaim: {claimName: hilum-spool}}
        - {name: settings, configMap: {name: hilum-settings}}
        - {name: redis, secret: {secretName: hilum-redis}}
        - {name: web, secret: {secretName: hilum-web}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: hilum-dicom
spec:
  type: LoadBalancer
  publishNotReadyAddresses: true  # on a low disk, senders should hear why
  externalTrafficPolicy: Local  # keeps the sender's address, which the node checks
  loadBalancerSourceRanges: [192.0.2.20/32]
  selector: {app: hilum-node}
  ports:
    - {name: dicom, port: 11112, targetPort: dicom}
---
apiVersion: v1
kind: Service
metadata:
  name: hilum-node
spec:
  publishNotReadyAddresses: true  # a full disk must not take the page and the metrics away
  selector: {app: hilum-node}
  ports:
    - {name: https, port: 8112, targetPort: https}
    - {name: monitor, port: 9112, targetPort: monitor}
