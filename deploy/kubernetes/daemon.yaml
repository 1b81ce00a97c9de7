# Two workers: Kafka elects one, and the other stands by. Their state is in Kafka, so they need no volume.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-imputer
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: stream-imputer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stream-imputer}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: stream-imputer}
      initContainers:
        # Numba uses only a cache that it can write to, so the image's is copied off the read-only root.
        - name: cache
          image: stream-imputer-model:1
          command: [cp, -R, /var/cache/stream-imputer/., /cache]
          volumeMounts:
            - {name: cache, mountPath: /cache}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
      containers:
        - name: daemon
          image: stream-imputer-model:1
          args:
            - run
            - --config=/etc/stream-imputer/settings.toml
            - --output=rain.filled
            - --live=rain.live
            - --metrics-port=9464
            - --metrics-host=0.0.0.0
            - --log-format=json
          envFrom:
            - secretRef: {name: stream-imputer, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          # A standby is ready too, or a rolling update would never end.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 3Gi}
          volumeMounts:
            - {name: settings, mountPath: /etc/stream-imputer, readOnly: true}
            - {name: cache, mountPath: /var/cache/stream-imputer}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
      volumes:
        - {name: settings, configMap: {name: stream-imputer}}
        - {name: cache, emptyDir: {}}
---
# Headless, so that Prometheus finds every worker by DNS, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: stream-imputer
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: stream-imputer}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stream-imputer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: stream-imputer}
