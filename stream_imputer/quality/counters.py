"""Turns a running counter into depths: wraps, resets, dips, corrupt counts, and totals over outages."""

from datetime import datetime, timedelta

import numpy as np

from stream_imputer.domain.arrays import Bools, Floats, Ints, kernel
from stream_imputer.domain.records import Flag
from stream_imputer.domain.settings import Telemetry
from stream_imputer.domain.time import DAY_MS, LONGEST_SILENCE_MS, to_datetime, to_stamp
from stream_imputer.domain.zones import zone
from stream_imputer.quality.placing import JITTER_MS
from stream_imputer.quality.world_records import world_record_mm

_BAD, _RESET, _SPREAD, _PARTIAL = map(int, (Flag.BAD_COUNT, Flag.COUNTER_RESET, Flag.REDISTRIBUTED, Flag.PARTIAL))
_SMALL_DIP_MM = 1.0
_LONGEST_DETOUR = 4
_MEMORY_MS = DAY_MS
"""How long the level before a dip or a reset is remembered."""


def daily_resets(telemetry: Telemetry, first_ms: int, last_ms: int) -> Ints:
    """The stamps at which a daily counter returns to zero, from before `first_ms` until after `last_ms`."""
    if telemetry.daily_reset_ms is None:
        return np.empty(0, np.int64)
    day = to_datetime(first_ms - 2 * DAY_MS)
    start = datetime(day.year, day.month, day.day, tzinfo=zone(telemetry.timezone or "UTC"))
    start += timedelta(milliseconds=telemetry.daily_reset_ms)
    return np.array([to_stamp(start + timedelta(days=n)) for n in range((last_ms - first_ms) // DAY_MS + 5)])


@kernel
def _is_corrupt(level: float, counts: Floats, wrap: float, dip: float) -> bool:
    """Whether the first of these counts jumps away, and a later one carries on from the level as if it had not."""
    jump = counts[0] - level
    if len(counts) < 2 or abs(jump) <= dip or (wrap > 0 and wrap - abs(jump) <= dip):
        return False
    if jump < 0 and wrap == 0 and counts[1] >= level:
        return True
    detour, slack = (abs(jump), 1 / 4) if wrap == 0 else (jump % wrap, 1 / 8)
    for later in range(1, len(counts)):
        # A small rise and then a reset look the same from zero, or over several counts.
        if (later > 1 or level == 0) and abs(jump) <= 5 * dip:
            break
        resumed = counts[later] - level if wrap == 0 else (counts[later] - level) % wrap
        if 0 <= resumed <= slack * detour:
            return True
        if abs(counts[later] - counts[0]) > slack * detour:
            break
    return False


@kernel
def rises(
    stamp_ms: Ints, count: Floats, day_start_ms: Ints, wrap: float, mm_per_count: float
) -> tuple[Floats, Ints, Ints]:
    """For each count: the rain it adds, the stamp since which that rain fell, and a flag where it adds none."""
    rise_mm, since_ms, flags = np.zeros(len(count)), stamp_ms.copy(), np.zeros(len(count), np.int64)
    dip = _SMALL_DIP_MM / mm_per_count
    level = lost_level = drop = -1.0
    previous_ms = level_ms = lost_ms = 0
    for i in range(len(count)):
        now, stamp = count[i], stamp_ms[i]
        if not 0 <= now < np.inf or 0 < wrap < now:
            flags[i] = _BAD
            continue
        # Some loggers clear the count just before their midnight reading; that reset is not taken twice.
        already_reset = lost_level >= 0 and abs(lost_ms - day_start_ms[i]) <= JITTER_MS
        if level >= 0 and previous_ms <= day_start_ms[i] + JITTER_MS and not already_reset:
            level, lost_level, previous_ms = 0.0, -1.0, day_start_ms[i]
        if level < 0 or stamp - previous_ms > LONGEST_SILENCE_MS:
            level, level_ms, previous_ms = now, stamp, stamp
            continue
        ahead = i + 1
        while ahead < min(len(count), i + 1 + _LONGEST_DETOUR) and day_start_ms[ahead] == day_start_ms[i]:
            ahead += 1
        if _is_corrupt(level, count[i:ahead], wrap, dip):
            flags[i] = _BAD
            continue

        rise = now - level
        # A large part of a low level is more likely a reset than a dip.
        if now > 0 and 0 < -rise <= min(dip, max(dip / 4, level / 10)):
            rise = 0.0
            now = level if stamp - level_ms < _MEMORY_MS else now
        elif rise < 0 and wrap > 0 and (now > 0 or rise + wrap <= wrap / 2):
            rise += wrap
        came_back = (
            stamp - lost_ms < _MEMORY_MS
            and lost_level >= 0
            and rise > 0.75 * drop > 4 * dip
            and 0 <= now - lost_level <= drop / 4
        )
        if rise < 0 or came_back or (rise > 0 and rise * mm_per_count > world_record_mm(stamp - previous_ms)):
            flags[i] = _RESET
            lost_level, lost_ms, drop = level if rise < 0 else -1.0, stamp, level - now
        else:
            rise_mm[i], since_ms[i] = rise * mm_per_count, previous_ms
        level_ms = stamp if now == count[i] else level_ms
        level, previous_ms = now, stamp
    return rise_mm, since_ms, flags


@kernel
def book(
    stamp_ms: Ints,
    rise_mm: Floats,
    since_ms: Ints,
    faults: Ints,
    row: Ints,
    on_grid: Bools,
    step_ms: int,
    dry_for_ms: int,
    depth_mm: Floats,
    flags: Ints,
) -> None:
    """Write one counter's depths. A total over several rows flags them all, and stands in the last of them."""
    total_mm, start, previous = 0.0, 0, -1
    for i in range(len(row)):
        at = row[i]
        if 0 <= at < len(flags):
            flags[at] |= faults[i]
        if faults[i] == _BAD:
            continue
        silence_ms = stamp_ms[i] - since_ms[i]
        if silence_ms == 0:
            # A first count or a reset: what fell earlier in this row is unknown, unless silence is dry.
            total_mm, start, previous = 0.0, at + (dry_for_ms == 0 or faults[i] != 0), i
            continue
        if previous < 0 or since_ms[i] > stamp_ms[previous] + JITTER_MS:
            total_mm, start = 0.0, since_ms[i] // step_ms + 1
        if silence_ms <= dry_for_ms + 2 * JITTER_MS and dry_for_ms > 0 and start < at:
            for silent in range(max(start, 0), min(at, len(flags))):
                depth_mm[silent] = 0.0 if np.isnan(depth_mm[silent]) else depth_mm[silent]
            start = at
        total_mm += rise_mm[i]
        previous = i
        if i + 1 < len(row) and row[i + 1] == at and faults[i + 1] != _BAD:
            continue
        whole = on_grid[i] or dry_for_ms > 0 or silence_ms > 0.55 * step_ms
        if not whole and i + 1 < len(row):
            continue
        if start <= at and 0 <= at < len(flags):
            depth_mm[at] = np.rint(total_mm * 1e6) / 1e6
            flags[at] &= ~_BAD
            if start < at:
                for shared in range(max(start, 0), at + 1):
                    flags[shared] |= _SPREAD
            elif not whole:
                flags[at] |= _PARTIAL
        total_mm, start = 0.0, at + 1
