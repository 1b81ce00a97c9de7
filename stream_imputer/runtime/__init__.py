"""What drives the engine: the daemon loop, replay and file backfill."""
