"""Apache Kafka. The two clients stand behind the seam in `seam.py`; all logic sits above it."""
