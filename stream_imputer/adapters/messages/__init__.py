"""The JSON of readings, records and dead letters, for topics and pipes alike."""
