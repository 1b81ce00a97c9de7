"""Records, readings and dead letters to messages."""

import base64
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from stream_imputer.adapters.messages.decode import field_paths
from stream_imputer.domain.arrays import Floats, Ints
from stream_imputer.domain.limits import MAX_MESSAGE_BYTES
from stream_imputer.domain.readings import Readings
from stream_imputer.domain.records import STATUS_NAMES, Records, Status, flag_names
from stream_imputer.domain.settings import Layout
from stream_imputer.runtime.transport import STRAY_REASON, DeadLetter

_encoder = msgspec.json.Encoder()


class _Plain(msgspec.Struct, gc=False):
    """Most records need no more than this. NaN is written as null."""

    station: str
    time: str
    rain_mm: float
    status: str
    revision: int


class _Full(_Plain, gc=False, omit_defaults=True):
    method: str | None = None
    model: str | None = None
    p_rain: float | None = None
    low_mm: float | None = None
    high_mm: float | None = None
    flags: tuple[str, ...] | None = None
    raw_mm: float | None = None
    estimate_mm: float | None = None


def station_keys(rows: Records | Readings) -> list[bytes]:
    used, place = _distinct(rows.gauge)
    return _pick([rows.names[gauge].encode() for gauge in used], place)


def record_lines(records: Records) -> bytes:
    """JSON Lines. JSON escapes line breaks inside text, so `splitlines` gives one message per record."""
    rows: list[Any] = list(map(_Plain, *_plain_columns(records)))
    labelled = np.flatnonzero((records.status != Status.OBSERVED) | (records.flags != 0))
    full = records[labelled]
    bits, place = _distinct(full.flags)
    columns = (
        _pick([*full.methods, None], full.method),
        _pick([full.model, None], np.where(full.method >= 0, 0, 1)),
        *map(_optional, (full.p_rain, full.low_mm, full.high_mm)),
        _pick([flag_names(flags) or None for flags in bits], place),
        *map(_optional, (full.raw_mm, full.estimate_mm)),
    )
    for row, record in zip(labelled.tolist(), map(_Full, *_plain_columns(full), *columns), strict=True):
        rows[row] = record
    return _encoder.encode_lines(rows)


def reading_lines(readings: Readings, layout: Layout) -> bytes:
    """JSON Lines, with the fields where `layout` expects them."""
    columns = (_pick(readings.names, readings.gauge), _times(readings.stamp_ms), readings.value.tolist())
    return _encoder.encode_lines(_nest(list(zip(field_paths(layout), columns, strict=True))))


def stray_letters(strays: Readings, topic: str, layout: Layout) -> list[DeadLetter]:
    """Dead letters for readings whose messages are gone: each is written out again."""
    detail = "the time is far from every other gauge's"
    lines = reading_lines(strays, layout).splitlines() if strays else []
    return [DeadLetter(STRAY_REASON, detail, line, topic) for line in lines]


def dead_letter_message(letter: DeadLetter) -> bytes:
    value = letter.value[:MAX_MESSAGE_BYTES]
    try:
        content = {"value": value.decode()}
    except UnicodeDecodeError:
        content = {"value_base64": base64.b64encode(value).decode()}
    why = {"reason": letter.reason} | ({"detail": letter.detail} if letter.detail else {})
    origin = {"topic": letter.topic, "partition": letter.partition, "offset": letter.offset}
    return _encoder.encode({**why, **origin, **content})


def _plain_columns(records: Records) -> tuple[list[Any], ...]:
    return (
        _pick(records.names, records.gauge),
        _times(records.time_ms),
        records.rain_mm.tolist(),
        _pick(STATUS_NAMES, records.status),
        records.revision.tolist(),
    )


def _times(stamp_ms: Ints) -> list[str]:
    used, place = _distinct(stamp_ms)
    texts = np.datetime_as_string(np.array(used, "datetime64[ms]"), timezone="UTC").tolist()
    return _pick([text.replace(".000", "") for text in texts], place)


def _distinct(column: Ints) -> tuple[list[int], Ints]:
    used, place = np.unique(column, return_inverse=True)
    return used.tolist(), place


def _pick(choices: Sequence[Any], place: Ints) -> list[Any]:
    return np.fromiter(choices, object, len(choices))[place].tolist()  # type: ignore[no-any-return]


def _optional(column: Floats) -> list[float | None]:
    return np.where(np.isnan(column), None, column).tolist()  # type: ignore[call-overload,no-any-return]


def _nest(fields: list[tuple[list[str], list[Any]]]) -> list[Any]:
    """One object per row, from columns and their paths."""
    if not fields[0][0]:
        return fields[0][1]
    names = list(dict.fromkeys(path[0] for path, _ in fields))
    columns = [_nest([(path[1:], column) for path, column in fields if path[0] == name]) for name in names]
    return list(map(dict, map(zip, repeat(names), zip(*columns, strict=True))))
