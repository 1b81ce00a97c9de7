"""Adds up a gauge's depths, rates or tips into intervals, and tells a whole interval from a part of one."""

import numpy as np

from stream_imputer.domain.arrays import Bools, Floats, Ints, kernel
from stream_imputer.domain.records import Flag
from stream_imputer.quality.placing import JITTER_MS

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
def is_resent(stamp_ms: Ints, i: int, step_ms: int) -> bool:
    """Whether the next reading is this one again, stamped a moment later."""
    if i + 1 == len(stamp_ms) or stamp_ms[i + 1] - stamp_ms[i] > min(JITTER_MS, step_ms // 20):
        return False
    first = i == 0 or stamp_ms[i] - stamp_ms[i - 1] > step_ms // 2
    return bool(first and (i + 2 == len(stamp_ms) or stamp_ms[i + 2] - stamp_ms[i + 1] > step_ms // 2))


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
        first, at = i, row[i]
        total, lowest, readings, nulls, spacing_ms = 0.0, 0.0, 0, 0, step_ms
        while i < len(row) and row[i] == at:
            if np.isnan(value[i]):
                nulls += 1
            elif regular or not is_resent(stamp_ms, i, step_ms) or np.isnan(value[i + 1]):
                total += value[i]
                lowest = min(lowest, value[i])
                readings += 1
            if i > first:
                spacing_ms = min(spacing_ms, stamp_ms[i] - stamp_ms[i - 1])
            i += 1
        if readings == 0 or not 0 <= at < len(depth_mm):
            continue

        due, whole = 1, True
        if not regular:
            while counted <= at:
                for column in range(6):
                    habits[counted + 1, column] = habits[counted, column]
                counted += 1
            several = readings + nulls > 1
            habits[counted, _SEVERAL if several else _SINGLE] += 1
            habits[counted, _DRY_SEVERAL if several else _DRY_SINGLE] += total == 0
            habits[counted, _ON_GRID] += on_grid[first] or on_grid[i - 1]
            habits[counted, _SPACING_MS] += several * spacing_ms
            habit = habits[counted] - habits[max(counted - habit_rows, 0)]
            due = readings_due(habit, step_ms)
            keeps_own_phase = 2 * habit[_ON_GRID] < habit[_SINGLE] + habit[_SEVERAL]
            whole = nulls == 0 and readings >= due and (due > 1 or on_grid[first] or on_grid[i - 1] or keeps_own_phase)

        depth = (lowest if lowest < 0 else total) * mm_per_value
        if is_rate:
            depth /= max(readings + nulls, due)
        # A plain reading leaves as it came; sums and conversions shed their floating-point dust.
        depth_mm[at] = depth if depth == value[first] else np.rint(depth * 1e6) / 1e6
        flags[at] = _IMPOSSIBLE if not 0 <= depth <= limit_mm else 0 if whole else _PARTIAL
