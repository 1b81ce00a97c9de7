"""Adds up a gauge's depths, rates or tips into intervals, and tells a whole interval from a part of one."""

import numpy as np

from stream_imputer.domain.arrays import Bools, Floats, Ints, kernel
from stream_imputer.domain.records import Flag
from stream_imputer.quality.placing import is_resent

_PARTIAL, _IMPOSSIBLE = int(Flag.PARTIAL), int(Flag.IMPOSSIBLE)

# The columns of a gauge's habits: running counts of its intervals by what they held.
_DRY_SINGLE, _DRY_SEVERAL, _SINGLE, _SEVERAL, _ON_GRID, _SPACING_MS = range(6)


@kernel
def readings_due(habit: Ints, step_ms: int) -> int:
    """How many readings make a whole interval, by the gauge's recent habit.

    Some gauges add rows only while it rains, each the rain since the last; the dry intervals tell them from a gauge
    that always reports more often than the step.
    """
    if habit[_DRY_SINGLE] + habit[_DRY_SEVERAL]:
        finer = habit[_DRY_SEVERAL] >= habit[_DRY_SINGLE]
    else:
        finer = habit[_SEVERAL] >= habit[_SINGLE]
    return max(int(step_ms * habit[_SEVERAL] / habit[_SPACING_MS] + 0.2), 1) if finer else 1


@kernel
def add_up(
    stamp_ms: Ints,
    value: Floats,
    row: Ints,
    on_grid: Bools,
    step_ms: int,
    mm_per_value: float,
    is_rate: bool,
    always_whole: bool,
    habit_rows: int,
    limit_mm: float,
    depth_mm: Floats,
    flags: Ints,
) -> None:
    """Write one gauge's depths and flags. For a rate, `mm_per_value` is for a whole step."""
    regular = always_whole or (np.all(on_grid) and np.all(row[1:] > row[:-1]))
    habits = np.zeros((1 if regular else len(depth_mm) + 1, 6), np.int64)
    counted = 0
    i = 0
    while i < len(row):
        first, last, at = -1, -1, row[i]
        total, lowest, readings, spacing_ms = 0.0, 0.0, 0, step_ms
        while i < len(row) and row[i] == at:
            if not np.isnan(value[i]) and (regular or not is_resent(stamp_ms, i, step_ms) or np.isnan(value[i + 1])):
                total, lowest, readings = total + value[i], min(lowest, value[i]), readings + 1
                if first >= 0:
                    spacing_ms = min(spacing_ms, stamp_ms[i] - stamp_ms[last])
                first, last = i if first < 0 else first, i
            i += 1
        if readings == 0 or not 0 <= at < len(depth_mm):
            continue

        due, whole = 1, True
        if not regular:
            while counted <= at:
                for column in range(6):
                    habits[counted + 1, column] = habits[counted, column]
                counted += 1
            several = readings > 1
            habits[counted, _SEVERAL if several else _SINGLE] += 1
            habits[counted, _DRY_SEVERAL if several else _DRY_SINGLE] += total == 0
            habits[counted, _ON_GRID] += on_grid[first] or on_grid[last]
            habits[counted, _SPACING_MS] += several * spacing_ms
            habit = habits[counted] - habits[max(counted - habit_rows, 0)]
            due = readings_due(habit, step_ms)
            keeps_own_phase = 2 * habit[_ON_GRID] < habit[_SINGLE] + habit[_SEVERAL]
            to_the_end = on_grid[first] or on_grid[last] or ((due > 1 or keeps_own_phase) and last == i - 1)
            whole = readings >= due and to_the_end

        depth = (lowest if lowest < 0 else total) * mm_per_value
        if is_rate:
            depth /= max(readings, due)
        # A plain reading leaves as it came; sums and conversions shed their floating-point dust.
        depth_mm[at] = depth if depth == value[first] else np.rint(depth * 1e6) / 1e6
        flags[at] = _IMPOSSIBLE if not 0 <= depth <= limit_mm else 0 if whole else _PARTIAL
