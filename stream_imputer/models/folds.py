"""Splits a history into folds of whole days, to hold out."""

import numpy as np

from stream_imputer.domain.arrays import Floats, Ints
from stream_imputer.domain.time import DAY_MS, WINDOW_STEPS, Grid

FOLDS = 3
_FEWEST_WET_BLOCKS = 9


def deal_folds(depth_mm: Floats, grid: Grid) -> Ints:
    """Each row's fold, from `gauges x rows` depths. Blocks are dealt by their rain, so the folds get like shares.

    A block is a day. It is longer where a day is less than a window, and shorter where it rained on only a few days.
    """
    rain_mm = np.nansum(depth_mm, axis=0)
    block_steps = max(grid.steps_in(DAY_MS), WINDOW_STEPS)
    while True:
        block = np.arange(len(rain_mm)) // block_steps
        block_mm = np.bincount(block, rain_mm)
        if block_steps == 1 or np.count_nonzero(block_mm) >= _FEWEST_WET_BLOCKS:
            break
        block_steps //= 2
    # There and back again, lest the first fold get the wettest block of every round.
    turns = np.r_[np.arange(FOLDS), np.arange(FOLDS)[::-1]]
    fold = np.empty(len(block_mm), np.int8)
    fold[np.argsort(-block_mm, kind="stable")] = np.resize(turns, len(block_mm))
    return fold[block]
