"""Each paper's whole experiment, on any history."""
