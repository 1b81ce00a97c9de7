"""Metrics, health, logs and the status page of a running daemon."""
