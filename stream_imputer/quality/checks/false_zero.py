"""A blocked funnel: a run of zeros through which most neighbours have gathered rain."""

import numpy as np

from stream_imputer.domain.arrays import Floats, Ints, kernel
from stream_imputer.domain.records import Flag
from stream_imputer.domain.time import DAY_MS, HOUR_MS, WINDOW_STEPS, Grid
from stream_imputer.quality.checks.witnesses import COUNT, Witnesses, doubt, microns

_FLAG = int(Flag.FALSE_ZERO)
GATHERED_MM = 2.5


def span_steps(grid: Grid) -> int:
    return max(grid.steps_in(3 * DAY_MS), 30)


def run(depth_mm: Floats, median_mm: Floats, witnesses: Witnesses, lags: Ints, flags: Ints) -> None:
    # Over a long step, a shower can pass between gauges and still leave several of them well watered.
    gathered_mm = GATHERED_MM * max(witnesses.grid.step_ms / HOUR_MS, 1) ** 0.35
    enough_mm = max(gathered_mm, 5 * witnesses.tip_mm) * witnesses.caution
    _scan(depth_mm, witnesses.gauges, enough_mm, span_steps(witnesses.grid), lags, flags)


@kernel
def _scan(depth_mm: Floats, witnesses: Ints, enough_mm: Floats, span: int, lags: Ints, flags: Ints) -> None:
    rows = depth_mm.shape[1]
    missed, gathered = np.empty(rows, np.bool_), np.empty(COUNT, np.int64)
    for gauge in range(len(depth_mm)):
        own, others = depth_mm[gauge], witnesses[gauge][witnesses[gauge] >= 0]
        if len(others) < 2:
            continue
        missed[:] = False
        for other in others:
            theirs = depth_mm[other]
            for row in range(rows):
                missed[row] |= (own[row] == 0) & (theirs[row] > 0)
        enough = microns(enough_mm[gauge])
        gathered[:] = start = 0
        for row in range(rows):
            if own[row] > 0:
                gathered[:] = 0
                start = row + 1
                continue
            if row - span >= start and missed[row - span]:
                for k, other in enumerate(others):
                    gathered[k] -= microns(depth_mm[other, row - span])
            if missed[row]:
                agreeing = 0
                for k, other in enumerate(others):
                    gathered[k] += microns(depth_mm[other, row])
                    agreeing += gathered[k] >= enough
                if agreeing >= min(3, len(others)):
                    for earlier in range(max(start, row - WINDOW_STEPS), row + 1):
                        if missed[earlier]:
                            doubt(lags[gauge], flags[gauge], earlier, row - earlier, _FLAG)
