"""The outside world: Kafka, files, pipes and Prometheus."""
