"""Time zones, by name or by fixed offset."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from stream_imputer.domain.errors import InputError


def zone(name: str) -> tzinfo:
    """
    >>> str(zone("Europe/Rome")), str(zone("UTC-3")), str(zone("+05:30"))
    ('Europe/Rome', 'UTC-03:00', 'UTC+05:30')
    """
    if name.upper() in {"UTC", "GMT", "Z"}:
        return UTC
    if match := re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?", name.upper()):
        sign, hours, minutes = match.groups()
        return timezone(int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes or 0)))
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(f"{name!r} is not a time zone; write a name such as Europe/Rome, or +08:00") from error
