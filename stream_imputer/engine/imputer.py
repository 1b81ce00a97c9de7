"""The pure core: raw readings of some steps in, labelled records out. Files and streams both come here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from stream_imputer.domain.arrays import Array, Bools, Floats, Ints, kernel
from stream_imputer.domain.depth_window import DepthWindow
from stream_imputer.domain.errors import InputError
from stream_imputer.domain.readings import Readings
from stream_imputer.domain.records import Flag, Records, Status
from stream_imputer.domain.settings import Period, Settings
from stream_imputer.domain.time import EARLIEST_MS, LATEST_MS, WINDOW_STEPS, Grid, format_duration
from stream_imputer.engine.checked_depths import CheckedDepths
from stream_imputer.engine.estimation import METHODS, MODEL, NO_METHOD, estimate_cells
from stream_imputer.models.model import Model
from stream_imputer.quality.checks import Checks, Doubts, KnownTotals, lookback_steps
from stream_imputer.quality.checks.doubts import FLAG_OF_NUMBER
from stream_imputer.quality.depths import STILL_OBSERVED, Depths, measure
from stream_imputer.quality.spans import context_steps

_REDISTRIBUTED, _LATE_RAIN = int(Flag.REDISTRIBUTED), int(Flag.LATE_RAIN)


class Imputer:
    """Readings given to it must name the model's gauges first, in the model's order; any others are unlisted.

    `model_for` is given where the step is still to be learned from the readings: it makes the model for any grid.
    """

    def __init__(self, model: Model, settings: Settings, model_for: Callable[[Grid], Model] | None = None) -> None:
        self.model, self.settings, self.model_for = model, settings, model_for
        self.grid, self.listed = model.network.grid, model.network.stations.names
        if settings.step_ms not in {None, self.grid.step_ms}:
            raise InputError(
                f"--step is {format_duration(settings.step_ms or 0)} but the model's step is "
                f"{format_duration(self.grid.step_ms)}; leave --step out, or train a model for that step"
            )
        if settings.phase_ms is not None and (settings.phase_ms - self.grid.origin_ms) % self.grid.step_ms:
            raise InputError("no interval of the model ends at --phase; leave it out, or train a model with it")
        self.checks, self.proxy = Checks(model.network), model.network.stations.proxy
        self.horizon_steps = self.grid.steps_in(settings.horizon_ms)
        self.check_steps = WINDOW_STEPS + lookback_steps(self.grid)
        """How far either way the depths of other intervals can bear on a record, short of a known total."""
        self.context_steps = context_steps(self.grid)
        declared = [settings.telemetry_of(name) for name in self.listed]
        installed_ms = np.array([EARLIEST_MS if how.installed_ms is None else how.installed_ms for how in declared])
        retired_ms = np.array([LATEST_MS if how.retired_ms is None else how.retired_ms for how in declared])
        self._service_steps = self.grid.last_ended(installed_ms) + 1, self.grid.last_ended(retired_ms)

    def on(self, grid: Grid) -> "Imputer":
        """For this grid, if the step was left to the readings."""
        return Imputer(self.model_for(grid), self.settings) if self.model_for else self

    def measure(
        self,
        readings: Readings,
        listed: Bools,
        steps: tuple[int, int],
        now_step: int,
        misdeclared: Mapping[str, Sequence[Period]] = {},
    ) -> tuple[Depths, Array]:
        """Only a listed gauge's last silence is presumed dry, up to `now_step`: any other may never have existed."""
        now_ms = np.where(listed, self.grid.end_ms(now_step), EARLIEST_MS)
        return measure(readings, self.settings, self.grid, steps, now_ms, misdeclared)

    def check(
        self,
        readings: Readings,
        steps: tuple[int, int],
        now_step: int,
        misdeclared: Mapping[str, Sequence[Period]] = {},
    ) -> CheckedDepths:
        """Measure and check these intervals. Those within `check_steps` of either end may not be exact."""
        listed = len(self.listed)
        depths, totals = self.measure(readings, np.arange(len(readings.names)) < listed, steps, now_step, misdeclared)
        usable_mm = depths.usable_mm()[:listed]
        doubts = self.checks.run(usable_mm, KnownTotals(totals, np.arange(listed), steps[0]))
        return CheckedDepths(
            readings.names, depths, DepthWindow(self.grid, steps[0], usable_mm, doubts.lag), doubts, totals
        )

    def in_service(self, gauge: Ints, step: Ints) -> Bools:
        """Whether listed gauges get a record for these steps whatever they report, broadcast."""
        first, last = self._service_steps
        return (first[gauge] <= step) & (step <= last[gauge]) & ~self.proxy[gauge]

    def due(self, checked: CheckedDepths, first_step: int, last_step: int) -> Bools:
        """`steps x gauges`: every interval of a listed gauge in service, and what any other gauge has reported."""
        rows, depths, listed = checked.rows(first_step, last_step), checked.depths, len(self.listed)
        due = np.zeros((last_step - first_step + 1, len(checked.names)), bool)
        due[:, :listed] = self.in_service(np.arange(listed), np.arange(first_step, last_step + 1)[:, None])
        others = np.setdiff1d(np.flatnonzero(~due.all(axis=0)), np.flatnonzero(self.proxy))
        due[:, others] |= (depths.heard[others, rows] | (depths.hole_percent[others, rows] == 0)).T
        return due

    def records(self, checked: CheckedDepths, first_step: int, wanted: Bools, lookahead: int) -> Records:
        """Revision 0 of the `wanted` cells, a mask of `steps x gauges` that starts at `first_step`."""
        first_row = first_step - checked.window.first_step
        gauge, row, rain_mm, flags, asked = _gather(wanted, first_row, checked.depths, checked.doubts, lookahead)
        p_rain, low_mm, high_mm, raw_mm, estimate_mm = np.full((5, len(gauge)), np.nan)
        records = Records(
            checked.names, (self.model.method, *METHODS), self.model.content_hash, gauge, checked.window.time_ms(row),
            rain_mm, np.zeros(len(gauge), np.uint8), np.zeros(len(gauge), np.int32), np.full(len(gauge), -1, np.int8),
            p_rain, low_mm, high_mm, flags, raw_mm, estimate_mm,
        )  # fmt: skip
        if len(asked):
            self._estimate(checked, records, asked, row[asked], lookahead)
        return records

    def _estimate(self, checked: CheckedDepths, records: Records, asked: Ints, row: Ints, lookahead: int) -> None:
        """Complete the records that are not plain measurements."""
        gauge, measured_mm, doubts = records.gauge[asked], records.rain_mm[asked], checked.doubts
        listed, own = gauge < len(self.listed), np.minimum(gauge, len(self.listed) - 1)
        doubted = listed & (doubts.lag[own, row] <= lookahead)
        found, method = estimate_cells(self.model, checked, gauge, row, doubted, lookahead)
        # A fault is replaced on strong evidence, if there is anything to put in its place.
        confirmed = ((doubts.confirmed_lag[own, row] <= lookahead) & (method == MODEL)) | checked.given_up_late(
            gauge, row
        )
        kept = doubted & ~confirmed
        # A record that was published before the gauge's dates were declared is taken back.
        void = listed & ~self.in_service(own, row + checked.window.first_step) & np.isnan(measured_mm)
        void &= records.flags[asked] & _REDISTRIBUTED == 0
        method[void] = NO_METHOD
        found = replace(found, **{name: np.where(void, np.nan, field) for name, field in vars(found).items()})

        records.method[asked], records.p_rain[asked] = method, found.p_rain
        records.low_mm[asked], records.high_mm[asked] = found.low_mm, found.high_mm
        records.rain_mm[asked] = np.where(kept, measured_mm, found.rain_mm)
        records.estimate_mm[asked] = np.where(kept, found.rain_mm, np.nan)
        records.raw_mm[asked] = np.where(~kept & np.isfinite(measured_mm), measured_mm, np.nan)
        records.status[asked] = np.select([kept, method == NO_METHOD], [Status.SUSPECT, Status.MISSING], Status.IMPUTED)
        records.flags[asked[~kept]] &= ~np.uint32(STILL_OBSERVED)
        records.flags[asked[~kept & ~void & (method != MODEL)]] |= np.uint32(Flag.NO_NEIGHBOURS)
        records.flags[asked[void]] |= np.uint32(Flag.OUT_OF_SERVICE)


@kernel
def _gather(
    wanted: Bools, first_row: int, depths: Depths, doubts: Doubts, lookahead: int
) -> tuple[Ints, Ints, Floats, Ints, Ints]:
    """The wanted cells in time order: gauge, row, depth and flags; then the places of those that need an estimate."""
    count = np.count_nonzero(wanted)
    gauges, rows, rain_mm = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count)
    flags, asked = np.empty(count, np.uint32), np.empty(count, np.int64)
    depth_mm, faults, lag, late = depths.depth_mm, depths.flags, doubts.lag, doubts.given_up_late
    i = asks = 0
    for row in range(first_row, first_row + len(wanted)):
        for gauge in range(wanted.shape[1]):
            if wanted[row - first_row, gauge]:
                gauges[i], rows[i], rain_mm[i], flags[i] = gauge, row, depth_mm[gauge, row], faults[gauge, row]
                if gauge < len(lag) and lag[gauge, row] <= lookahead:
                    flags[i] |= FLAG_OF_NUMBER[doubts.flag_number[gauge, row]]
                if gauge < len(lag) and late[gauge, row]:
                    flags[i] |= _REDISTRIBUTED | _LATE_RAIN
                if np.isnan(rain_mm[i]) or int(flags[i]) & ~STILL_OBSERVED:
                    asked[asks], asks = i, asks + 1
                i += 1
    return gauges, rows, rain_mm, flags, asked[:asks]
