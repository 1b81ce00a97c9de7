"""From raw readings to depths that can be trusted: counters, tips and checks."""
