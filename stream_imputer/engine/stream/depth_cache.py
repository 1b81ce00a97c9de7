"""The checked depths of the whole horizon, kept up to date in proportion to what has changed.

The cache is never stored: it is a function of the ring, the declarations and the last step that has closed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_imputer.domain.arrays import Array, Bools, Ints, kernel
from stream_imputer.domain.depth_window import NEVER_DOUBTED, DepthWindow
from stream_imputer.domain.time import WINDOW_STEPS
from stream_imputer.engine.checked_depths import CheckedDepths
from stream_imputer.engine.imputer import Imputer
from stream_imputer.engine.known_totals import Shares, reaching_into
from stream_imputer.engine.stream.retention import Retention
from stream_imputer.engine.stream.state import State
from stream_imputer.quality.checks import Doubts, KnownTotals
from stream_imputer.quality.depths import TOTAL, Depths

_CELLS_AT_ONCE, _MOST_PARTS = 500_000, 8
_SPARE_STEPS, _SPARE_GAUGES = 64, 16
_OPAQUE_TOTAL = np.dtype(f"V{TOTAL.itemsize}")
_BLANKS = (np.nan, 100, 0, False, np.nan, NEVER_DOUBTED, 0, NEVER_DOUBTED, False)
"""For the fields of `Depths`, the usable depths, and the fields of `Doubts`."""


class Change(NamedTuple):
    """The cells that records already published may have seen otherwise: a mask of `gauges x steps`."""

    gauges: Ints
    first_step: int
    cells: Bools
    is_donated: bool
    """Whether what changed is a usable depth or a doubt, which other cells draw on, and not only the cell's record."""


class DepthCache:
    """It holds the steps from `first_step` to `last_step`. Rows after those are blank."""

    def __init__(self, imputer: Imputer, state: State, retention: Retention) -> None:
        self._imputer, self._state, self._retention = imputer, state, retention
        self.first_step, self.last_step = 0, -1
        self._origin = 0
        """The step of row 0."""
        self._allocate(0, 0)
        self._totals = np.empty(0, TOTAL)

    @property
    def checked(self) -> CheckedDepths:
        """It shares the cache's arrays, so it is good until the next update."""
        self._make_room(self.last_step)
        depths = Depths._make(field[: len(self._state.names)] for field in self._depths)
        window = DepthWindow(self._imputer.grid, self._origin, self._usable_mm, self._doubts.lag)
        return CheckedDepths(self._state.names, depths, window, self._doubts, self._totals)

    def __bool__(self) -> bool:
        return self.first_step <= self.last_step

    def use(self, imputer: Imputer, retention: Retention) -> None:
        self._imputer, self._retention = imputer, retention

    def advance(self, first_step: int, last_step: int, back_steps: int) -> Iterator[Change]:
        """Hold these steps. Time that passes can change earlier ones too, as when a silent gauge proves overdue.

        Readings may have changed in the last `back_steps` that were held, at any gauge.
        """
        if not self or first_step > self.last_step:
            self.first_step, self.last_step = first_step, first_step - 1
            self._origin, self._totals = first_step, self._totals[:0]
            self._allocate(0, 0)
        known_step, self.first_step = self.last_step, max(first_step, self.first_step)
        if last_step > known_step:
            self._make_room(last_step)
            self.last_step = last_step
            self._totals = self._totals[self._totals["end_ms"] > self._imputer.grid.end_ms(self.first_step - 1)]
            yield from self._update(
                np.arange(len(self._state.names)), known_step + 1 - back_steps, last_step, known_step
            )

    def update(self, gauges: Ints, first_step: int, last_step: int) -> Iterator[Change]:
        """Take in that these gauges' readings have changed, from one step to another."""
        if self and len(gauges):
            self._make_room(self.last_step)
            yield from self._update(gauges, first_step, last_step, self.last_step)

    def _update(self, gauges: Ints, first_step: int, last_step: int, known_step: int) -> Iterator[Change]:
        context = self._imputer.context_steps
        first = min(max(first_step, self.first_step), self.last_step)
        first, last = max(first - context, self.first_step), min(max(last_step, first) + context, self.last_step)
        changes, further = self._measure(gauges, first, last)
        if len(further):
            changes += self._measure(further, self.first_step, self.last_step)[0]
        changes = [trimmed for change in changes if (trimmed := _trimmed(change, self.last_step))]
        changes += [self._check(change, known_step) for change in changes if change.is_donated]
        yield from filter(None, (_trimmed(change, known_step) for change in changes))

    def _measure(self, gauges: Ints, first: int, last: int) -> tuple[list[Change], Ints]:
        """What has changed, and the gauges whose change runs past either end, as it can across a long silence."""
        state, listed, row = self._state, self._state.listed, first - self._origin
        changed, donated = np.zeros((2, len(gauges), last + 1 - first), bool)
        starts: list[Change] = []
        for part in _parts(len(gauges), changed.shape[1]):
            own = gauges[part]
            readings = self._retention.readings(own, first, last)
            depths, totals = self._imputer.measure(
                readings, own < listed, (first, last), self.last_step, state.misdeclared
            )
            for held, fresh in zip(self._depths, depths, strict=True):
                _store(held, own, row, fresh, changed[part])
            _store(self._usable_mm, own[own < listed], row, depths.usable_mm(), donated[part])
            totals["gauge"] = own[totals["gauge"]]
            if len(differing := self._replace_totals(own, first, last, totals)):
                shares = Shares.of(differing, self._imputer.grid)
                inside = (first <= shares.step) & (shares.step <= last)
                changed[np.searchsorted(gauges, shares.gauge[inside]), shares.step[inside] - first] = True
                starts += self._starts_after_doubts(differing)
        further = changed[:, 0] & (first > self.first_step) | changed[:, -1] & (last < self.last_step)
        changes = [Change(gauges, first, changed, is_donated=False), Change(gauges, first, donated, is_donated=True)]
        return changes + starts, gauges[further]

    def _starts_after_doubts(self, totals: Array) -> list[Change]:
        """Where these totals begin, at gauges that hold a doubt: a total may make up for the zeros before it."""
        wet = totals[(totals["total_mm"] > 0) & (totals["gauge"] < self._state.listed)]
        gauges, place = np.unique(wet["gauge"], return_inverse=True)
        if not (doubted := (self._doubts.lag[gauges] != NEVER_DOUBTED).any(axis=1)).any():
            return []
        step = self._imputer.grid.step_of(wet["start_ms"] + 1).clip(self.first_step, self.last_step)
        cells = np.zeros((len(gauges), np.ptp(step) + 1), bool)
        cells[place, step - step.min()] = doubted[place]
        return [Change(gauges, int(step.min()), cells, is_donated=True)]

    def _replace_totals(self, gauges: Ints, first: int, last: int, fresh: Array) -> Array:
        """Put these in place of the gauges' totals that reach into the steps. Returns those that came or went."""
        outdated = reaching_into(self._totals, self._imputer.grid, gauges, first, last)
        if not len(outdated) and not len(fresh):
            return fresh
        held, fresh = self._totals.view(_OPAQUE_TOTAL), fresh.view(_OPAQUE_TOTAL)
        if len(differing := np.setxor1d(held[outdated], fresh, assume_unique=True)):
            self._totals = np.concatenate([np.delete(held, outdated), fresh]).view(TOTAL)
        return differing.view(TOTAL)

    def _check(self, change: Change, known_step: int) -> Change:
        """Check again the gauges whose depths have changed, and those that they are witnesses of."""
        checks, reach, listed = self._imputer.checks, self._imputer.check_steps, self._state.listed
        moved = np.zeros(listed + 1, bool)
        moved[change.gauges] = True
        gauges = np.flatnonzero(moved[:-1] | moved[checks.witnesses].any(axis=1))
        first = max(change.first_step - reach, self.first_step)
        last = min(change.first_step + change.cells.shape[1] + reach, self.last_step)
        seen = slice(
            max(first - reach, self.first_step) - self._origin, min(last + reach, self.last_step) + 1 - self._origin
        )
        row, changed = first - self._origin, np.zeros((len(gauges), last + 1 - first), bool)
        for part in _parts(len(gauges), seen.stop - seen.start):
            needed, own_checks = checks.subset(gauges[part])
            known = KnownTotals(self._totals, gauges[part], self._origin + seen.start)
            found = own_checks.run(self._usable_mm[needed, seen], known)
            _store_doubts(self._doubts, gauges[part], row, found, row - seen.start, known_step - first, changed[part])
        return Change(gauges, first, changed, is_donated=True)

    def _allocate(self, gauges: int, rows: int) -> None:
        self._depths = Depths.none((gauges, rows))
        self._usable_mm = np.full((self._state.listed, rows), np.nan, np.float32)
        self._doubts = Doubts.none(self._usable_mm.shape)

    def _make_room(self, last_step: int) -> None:
        """For every gauge, and for a window past this step. Room is made first by dropping the rows that are done."""
        gauges, (held_gauges, held_rows) = len(self._state.names), self._depths.flags.shape
        if gauges <= held_gauges and last_step + WINDOW_STEPS - self._origin < held_rows:
            return
        old = [*self._depths, self._usable_mm, *self._doubts]
        kept = slice(self.first_step - self._origin, max(min(self.last_step + 1 - self._origin, held_rows), 0))
        rows = last_step + 1 + WINDOW_STEPS - self.first_step
        if gauges > held_gauges or rows + _SPARE_STEPS // 2 > held_rows:
            unlisted = gauges - self._state.listed
            self._allocate(max(gauges + (unlisted and unlisted + _SPARE_GAUGES), held_gauges), rows + _SPARE_STEPS)
        for source, target, blank in zip(old, [*self._depths, self._usable_mm, *self._doubts], _BLANKS, strict=True):
            for part in _parts(len(source), held_rows):
                moved = source[part, kept]
                target[part, : moved.shape[1]], target[part, moved.shape[1] :] = moved, blank
        self._origin = self.first_step


def _parts(gauges: int, steps: int) -> list[slice]:
    """So many gauges at a time that memory stays small. The parts are few, since each reads through the ring."""
    size = max(_CELLS_AT_ONCE // max(steps, 1), gauges // _MOST_PARTS + 1)
    return [slice(start, min(start + size, gauges)) for start in range(0, gauges, size)]


def _trimmed(change: Change, last_step: int) -> Change | None:
    """Only the gauges and steps, up to this one, that hold a changed cell."""
    cells = change.cells[:, : max(last_step + 1 - change.first_step, 0)]
    if not len(rows := np.flatnonzero(cells.any(axis=0))):
        return None
    cells = cells[:, rows[0] : rows[-1] + 1]
    gauges = cells.any(axis=1)
    return Change(change.gauges[gauges], change.first_step + int(rows[0]), cells[gauges], change.is_donated)


@kernel
def _store(held: Array, gauges: Ints, first_row: int, fresh: Array, changed: Bools) -> None:
    for place, gauge in enumerate(gauges):
        old, new, differs = held[gauge, first_row:], fresh[place], changed[place]
        for row in range(len(new)):
            differs[row] |= (old[row] != new[row]) & ((old[row] == old[row]) | (new[row] == new[row]))
            old[row] = new[row]


@kernel
def _store_doubts(
    held: Doubts, gauges: Ints, first_row: int, fresh: Doubts, skipped: int, known_row: int, changed: Bools
) -> None:
    """A doubt that was first raised after `known_row` has been seen by no record, so it is no change."""
    for place, gauge in enumerate(gauges):
        lag, flag = held.lag[gauge, first_row:], held.flag_number[gauge, first_row:]
        confirmed, late = held.confirmed_lag[gauge, first_row:], held.given_up_late[gauge, first_row:]
        new_lag, new_flag = fresh.lag[place, skipped:], fresh.flag_number[place, skipped:]
        new_confirmed, new_late = fresh.confirmed_lag[place, skipped:], fresh.given_up_late[place, skipped:]
        for row in range(changed.shape[1]):
            if lag[row] == new_lag[row] == NEVER_DOUBTED and late[row] == new_late[row]:
                continue
            age = min(known_row - row, NEVER_DOUBTED - 1)
            changed[place, row] = (
                late[row] != new_late[row]
                or (min(lag[row], new_lag[row]) <= age and (lag[row] != new_lag[row] or flag[row] != new_flag[row]))
                or (min(confirmed[row], new_confirmed[row]) <= age and confirmed[row] != new_confirmed[row])
            )
            lag[row], flag[row], confirmed[row], late[row] = (
                new_lag[row],
                new_flag[row],
                new_confirmed[row],
                new_late[row],
            )
