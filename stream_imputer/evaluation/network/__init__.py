"""What a history shows of a network: which gauges rain together, and which need a visit."""
