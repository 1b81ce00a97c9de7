"""Fills the gaps in rain-gauge telemetry."""
