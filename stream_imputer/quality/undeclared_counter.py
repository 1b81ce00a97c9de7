"""Notices a running counter that is being read as depths, which would pass for an endless flood."""

import logging
from collections.abc import Sequence

import numpy as np

from stream_imputer.domain.arrays import Floats, Ints
from stream_imputer.domain.settings import Settings, Telemetry
from stream_imputer.domain.time import Grid
from stream_imputer.quality.world_records import world_record_mm

log = logging.getLogger(__name__)

_FEWEST_READINGS = 4
_MOST_MESSAGES = 5


def undeclared_counter(name: str, telemetry: Telemetry, stamp_ms: Ints, depth_mm: Floats) -> str | None:
    """A message, if one gauge's depths hold their level and climb where rain would fall back to zero."""
    read = depth_mm >= 0
    if telemetry.kind == "counter" or telemetry.out_of_service or not _climbs(stamp_ms[read], depth_mm[read]):
        return None
    return (
        f"gauge {name!r} is read as --kind {telemetry.kind}, but its values hold their level and climb as a running "
        "counter's do; give --kind counter (with --tip-mm if it counts tips), or declare it in the settings file"
    )


def _climbs(stamp_ms: Ints, depth_mm: Floats) -> bool:
    if len(depth_mm) < _FEWEST_READINGS:
        return False
    change = np.diff(depth_mm)
    rises, falls = np.count_nonzero(change > 0), np.count_nonzero(change < 0)
    held = np.count_nonzero((change == 0) & (depth_mm[1:] > 0))
    above_zero = np.count_nonzero(depth_mm) >= 0.9 * len(depth_mm)
    spacing_ms = int(np.median(np.diff(stamp_ms)))
    # In dry weather a counter stands still, at a level that no rain could keep up.
    possible_mm = depth_mm[depth_mm <= world_record_mm(spacing_ms)].sum()
    if above_zero and falls <= len(change) / 50 and possible_mm > world_record_mm(spacing_ms * len(depth_mm)):
        return True
    if len(depth_mm) >= 12 and rises >= 3 and falls <= rises / 10 and (above_zero or rises >= 20 or held >= 20):
        return bool(held > rises or depth_mm.max() > 10)
    # A daily counter falls often, but it holds its level for hours after the rain.
    return bool(rises >= 20 and held > 2 * rises and falls < rises / 3)


class CounterWatch:
    """For a stream, which must not stop for one gauge: logs the message once for each of the first few."""

    def __init__(self, settings: Settings, grid: Grid) -> None:
        self._settings, self._grid = settings, grid
        self._named: set[str] = set()

    def look(self, depth_mm: Floats, names: Sequence[str]) -> None:
        """`depth_mm` is `gauges x steps`, up to the last step published."""
        recent = depth_mm[:, -2 * _FEWEST_READINGS :]
        level = ((recent > 0).sum(axis=1) >= _FEWEST_READINGS) & ~np.any(
            recent < np.fmax.accumulate(recent, axis=1), axis=1
        )
        stamp_ms = self._grid.end_ms(np.arange(depth_mm.shape[1]))
        for gauge in np.flatnonzero(level)[:100].tolist():
            name = names[gauge]
            if name in self._named or len(self._named) >= _MOST_MESSAGES:
                continue
            if message := undeclared_counter(name, self._settings.telemetry_of(name), stamp_ms, depth_mm[gauge]):
                self._named.add(name)
                log.error("%s", message)
