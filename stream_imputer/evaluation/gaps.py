"""Runs of missing readings, and the gaps that a backtest makes."""

from collections.abc import Iterator

import numpy as np

from stream_imputer.domain.arrays import Bools, Ints
from stream_imputer.models.made_gaps import CASES, hide_like, hide_together

CASE_TITLES = {
    "blips": "single missing readings",
    "outages": "long outages",
    "together": "neighbours out together",
    "own": "gaps like the network's own",
}

_OWN_SHARE = 0.05
_MOST_OWN_COPIES = 30


def runs_of(mask: Bools) -> tuple[Ints, Ints, Ints]:
    """Gauge, first row and length of each run of True in `gauges x rows`, gauge by gauge."""
    gauge, edge = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    return gauge[::2], edge[::2], edge[1::2] - edge[::2]


def gap_steps(missing: Bools, cells: Bools) -> Ints:
    """The length of the gap around each of the cells, in the order of `np.nonzero(cells)`. All must be missing."""
    length = runs_of(missing)[2]
    return np.repeat(length, length)[cells[missing]]


def own_gaps(missing: Bools) -> Bools:
    """A gauge's own gaps: not the time before it was installed, nor a silence of the whole network."""
    installed = np.logical_or.accumulate(~missing, axis=1)
    return np.asarray(missing & installed & ~missing.all(axis=0))


def made_cases(missing: Bools, neighbours: Ints, seed: int) -> Iterator[tuple[str, Bools]]:
    """Each case's name, and the readings that it hides."""
    rng = np.random.default_rng(seed)
    for name, hide in CASES.items():
        yield name, hide(missing.shape, rng)
    yield "together", hide_together(missing.shape, rng, neighbours)
    if (gaps := own_gaps(missing)).any():
        # A reliable network has too few gaps to score on, so several copies of them are laid down.
        hidden = np.zeros_like(gaps)
        for _ in range(min(_MOST_OWN_COPIES, int(np.ceil(_OWN_SHARE / gaps.mean())))):
            hidden |= hide_like(gaps, rng)
        yield "own", hidden
