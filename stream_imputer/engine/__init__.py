"""Readings in, records out. No I/O and no clock: the time is an argument."""
