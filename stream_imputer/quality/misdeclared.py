"""Notices a gauge that is not what the settings say, where reading it as declared would invent or lose rain.

Each function takes one gauge's stamps and values, without nulls unless it says so.
"""

import logging
from collections.abc import Sequence

import numpy as np

from stream_imputer.domain.arrays import Floats, Ints
from stream_imputer.domain.settings import Settings, Telemetry
from stream_imputer.domain.time import MINUTE_MS, Grid, format_duration
from stream_imputer.quality.depths import Depths
from stream_imputer.quality.world_records import world_record_mm

log = logging.getLogger(__name__)

_FEWEST_READINGS = 4
_MOST_MESSAGES = 5


def counter_message(name: str, telemetry: Telemetry) -> str:
    return (
        f"gauge {name!r} is read as --kind {telemetry.kind}, but its values hold their level as a running counter's "
        f"do; give --kind counter (with --tip-mm if it counts tips), or --kind {telemetry.kind} if they are not"
    )


def climbs(stamp_ms: Ints, depth_mm: Floats) -> bool:
    """Whether depths rise and hold their level, where rain would fall back to zero."""
    if len(depth_mm) < _FEWEST_READINGS:
        return False
    change = np.diff(depth_mm)
    rises, falls = np.count_nonzero(change > 0), np.count_nonzero(change < 0)
    held = np.count_nonzero((change == 0) & (depth_mm[1:] > 0))
    if (
        rises
        and falls <= rises / 10
        and depth_mm.mean() > 2 * change.max()
        and _share_of_record(stamp_ms, depth_mm) > 0.25
    ):
        return True
    # A daily counter falls often, but it too holds its level for hours after the rain.
    return bool(held >= 36 and held > 2 * rises and (rises >= 20 > 60 * falls / rises or (rises >= 3 and not falls)))


def stands_high(stamp_ms: Ints, depth_mm: Floats) -> bool:
    """Whether depths stay at a level that no rain could keep up: a counter in dry weather, or a stuck logger."""
    if len(depth_mm) < _FEWEST_READINGS or np.mean(np.diff(depth_mm) == 0) < 0.9 or np.median(depth_mm) <= 0:
        return False
    return _share_of_record(stamp_ms, depth_mm) > 1


def _share_of_record(stamp_ms: Ints, depth_mm: Floats) -> float:
    return (
        float(np.median(depth_mm)) * len(depth_mm) / world_record_mm(int(np.median(np.diff(stamp_ms))) * len(depth_mm))
    )


def coarser_message(name: str, telemetry: Telemetry, stamp_ms: Ints, value: Floats, grid: Grid) -> str | None:
    """An hour's depth would land in one short interval, and the others would be filled on top of it. Takes nulls."""
    spacings_ms = np.diff(stamp_ms[~np.isnan(value)])
    if telemetry.kind != "depth" or telemetry.dry_for_ms or telemetry.every_ms or len(spacings_ms) < 4:
        return None
    spacing_ms = round(np.quantile(spacings_ms, 0.25, method="lower") / MINUTE_MS) * MINUTE_MS
    kept = np.abs(spacings_ms - spacing_ms) <= spacing_ms / 10
    if spacing_ms <= grid.step_ms or kept.mean() < 0.5 or np.mean(spacings_ms < 0.75 * spacing_ms) >= 0.01:
        return None
    # Every other reading can be lost by chance in a short series, and nulls between readings show such losses.
    if spacing_ms == 2 * grid.step_ms and (len(spacings_ms) < 300 or len(stamp_ms) > 1.5 * len(spacings_ms)):
        return None
    if len(spacings_ms) < 20 and not kept.all():
        return None
    spacing, step = format_duration(spacing_ms), format_duration(grid.step_ms)
    return (
        f"the readings of gauge {name!r} are {spacing} apart, but the step is {step}; if each covers "
        f"{spacing}, give --every {spacing} (or declare it for this gauge in the settings file); "
        f"if the others were lost, --every {step}; if no row means no rain, --dry-silence"
    )


def has_rows_only_in_rain(stamp_ms: Ints, depth: Floats) -> bool:
    if len(depth) < 20 or np.mean(depth > 0) < 0.95:
        return False
    spacing_ms = np.diff(stamp_ms)
    return bool(np.count_nonzero(spacing_ms > 12 * np.median(spacing_ms)) >= 3)


class Watch:
    """For a stream, which must not stop for one gauge: logs an error once for each of the first few."""

    def __init__(self, settings: Settings, grid: Grid) -> None:
        self._settings, self._grid = settings, grid
        self._named: set[str] = set()

    def look(self, depths: Depths, rows: int, names: Sequence[str]) -> None:
        """Look at the first `rows` of the depths."""
        recent = depths.depth_mm[:, max(rows - 36, 0) : rows]
        read = ~np.isnan(recent)
        level = (recent[:, -8:] > 0).sum(axis=1) >= _FEWEST_READINGS
        level &= ~np.any(recent[:, -8:] < np.fmax.accumulate(recent[:, -8:], axis=1), axis=1)
        sparse = (read.sum(axis=1) > 1) & ~np.any(read[:, 1:] & read[:, :-1], axis=1)
        for gauge in np.flatnonzero(level | sparse)[:100].tolist():
            if len(self._named) < _MOST_MESSAGES and (name := names[gauge]) not in self._named:
                heard = np.flatnonzero(depths.heard[gauge, :rows])
                if message := self._message(name, self._grid.end_ms(heard), depths.depth_mm[gauge, heard]):
                    self._named.add(name)
                    log.error("%s", message)

    def _message(self, name: str, stamp_ms: Ints, depth_mm: Floats) -> str | None:
        telemetry = self._settings.telemetry_of(name)
        series = stamp_ms[depth_mm >= 0], depth_mm[depth_mm >= 0]
        if telemetry.may_be_counter and (climbs(*series) or stands_high(*series)):
            return counter_message(name, telemetry)
        return coarser_message(name, telemetry, stamp_ms, depth_mm, self._grid)
