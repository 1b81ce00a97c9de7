# Shared by the daemon and the backfill. deploy/settings.toml explains the keys.
# A password goes in a Secret: kubectl create secret generic stream-imputer --from-file=STREAM_IMPUTER_SASL_PASSWORD=FILE
apiVersion: v1
kind: ConfigMap
metadata:
  name: stream-imputer
data:
  settings.toml: |
    model = "/model"
    brokers = "kafka:9092"
    input = "rain"
