"""Limits set well above real use. Input past one is refused, so that junk cannot exhaust memory."""

MAX_MESSAGE_BYTES = 65_536
MAX_ID_LENGTH = 256
MAX_LISTED_GAUGES = 20_000
MAX_UNLISTED_GAUGES = 5_000
MAX_SURPLUS_READINGS = 4_000_000
"""Readings that a stream holds for unlisted gauges, and for listed ones beyond two a minute."""
