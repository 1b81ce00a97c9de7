# Backfills a year in four shards. Keep `completions` equal to the number after the slash in --shard.
# A shard that is killed goes on from its last commit.
apiVersion: batch/v1
kind: Job
metadata:
  name: stream-imputer-backfill
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 12
  podFailurePolicy:
    rules:
      # Exit code 2 is a bad setting, model or topic, which another try would not mend.
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: replay
          image: stream-imputer-model:1
          args:
            - replay
            - --config=/etc/stream-imputer/settings.toml
            - --output=rain.backfill
            - --from=2025-01-01T00:10:00Z
            - --to=2026-01-01T00:00:00Z
            - --shard=$(JOB_COMPLETION_INDEX)/4
          env:
            - {name: NUMBA_CACHE_DIR, value: /tmp/numba}
          envFrom:
            - secretRef: {name: stream-imputer, optional: true}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          volumeMounts:
            - {name: settings, mountPath: /etc/stream-imputer, readOnly: true}
            # Replay sorts the readings by time on disk.
            - {name: scratch, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
      volumes:
        - {name: settings, configMap: {name: stream-imputer}}
        - {name: scratch, emptyDir: {}}
