"""What a body of readings shows about itself: its step, and whether it is what the settings say."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stream_imputer.domain.arrays import Floats, Ints
from stream_imputer.domain.errors import InputError
from stream_imputer.domain.readings import Readings
from stream_imputer.domain.settings import Settings, Telemetry
from stream_imputer.domain.time import DAY_MS, HOUR_MS, LONGEST_SILENCE_MS, MINUTE_MS, Grid, format_duration
from stream_imputer.engine.archive import Archive, by_days
from stream_imputer.quality.depths import without_sentinels
from stream_imputer.quality.placing import split_by_gauge
from stream_imputer.quality.undeclared_counter import undeclared_counter

_SAMPLE_READINGS = 150_000
"""From each of the start, the middle and the end of an archive."""


def infer_grid(archive: Archive, settings: Settings) -> Grid:
    """The step that most gauges keep to, unless one is set; ten minutes where the stamps show none."""
    stamps = _regular_stamps(archive, settings)
    step_ms = settings.step_ms or _usual_spacing_ms(stamps) or Grid().step_ms
    if step_ms < HOUR_MS or not stamps:
        return Grid(step_ms)
    # Hours and days often end at a local time, such as 09:00.
    phases, counts = np.unique(
        np.rint(np.concatenate(stamps) / (15 * MINUTE_MS)) * (15 * MINUTE_MS) % step_ms, return_counts=True
    )
    return Grid(step_ms, int(phases[counts.argmax()]) if counts.max() > 0.4 * counts.sum() else 0)


def refuse_coarser_readings(archive: Archive, settings: Settings, grid: Grid) -> None:
    """An hour's depth would land in one short interval, and the others would be filled on top of it."""
    for name, stamp_ms, value in _series(archive, settings):
        how, read_ms = settings.telemetry_of(name), stamp_ms[~np.isnan(value)]
        if how.kind != "depth" or how.dry_for_ms or how.every_ms or len(read_ms) <= 20:
            continue
        spacing_ms = _usual_spacing_ms([read_ms]) or 0
        # A null between two readings shows a gauge that loses every other one.
        if spacing_ms == 2 * grid.step_ms and len(stamp_ms) > 1.5 * len(read_ms):
            continue
        if spacing_ms > grid.step_ms and np.mean(np.diff(read_ms) < 0.75 * spacing_ms) < 0.01:
            spacing, step = format_duration(spacing_ms), format_duration(grid.step_ms)
            raise InputError(
                f"the readings of gauge {name!r} are {spacing} apart, but the step is {step}; if each covers "
                f"{spacing}, give --every {spacing} (or declare it for this gauge in the settings file); "
                f"if the others were lost, --every {step}; if no row means no rain, --dry-silence"
            )


def _regular_stamps(archive: Archive, settings: Settings) -> list[Ints]:
    """The stamps of each gauge that reports by the clock rather than at each tip."""
    return [
        stamp_ms
        for name, stamp_ms, _ in _series(archive, settings)
        if (how := settings.telemetry_of(name)).kind != "tips" and not (how.kind == "counter" and how.dry_for_ms)
    ]


def _usual_spacing_ms(stamps: list[Ints]) -> int | None:
    votes = []
    for stamp_ms in stamps:
        minutes, counts = np.unique(np.rint(np.diff(stamp_ms) / MINUTE_MS).clip(1), return_counts=True)
        if len(minutes):
            # Lost readings make multiples of the step: the usual spacing is the shortest of the common ones.
            usual = minutes[np.argmax(counts >= counts.max() / 2)]
            if counts[(np.abs(minutes - usual) <= usual / 10) | (minutes % usual == 0)].sum() >= 0.7 * counts.sum():
                votes.append(usual)
    if not votes or len(votes) < sum(len(stamp_ms) > 1 for stamp_ms in stamps) / 2:
        return None
    spacings, gauges = np.unique(votes, return_counts=True)
    step_ms = int(spacings[gauges >= gauges.max()][-1]) * MINUTE_MS
    if step_ms > DAY_MS:
        raise InputError(
            f"the readings are {format_duration(step_ms)} apart, and the longest step is 1d; "
            "check --date-order, or give --step"
        )
    return step_ms if DAY_MS % step_ms == 0 else None


def settle_kinds(archive: Archive, settings: Settings) -> tuple[Settings, list[str]]:
    """Complete the settings from what the values plainly are, with a note for each choice.

    Raises InputError where the values contradict the declared kind.
    """
    settled: dict[str, Telemetry] = {}
    notes: dict[str, None] = {}
    for name, stamp_ms, value in _series(archive, settings):
        telemetry = declared = settings.telemetry_of(name)
        stamp_ms, value = stamp_ms[~np.isnan(value)], value[~np.isnan(value)]
        if message := undeclared_counter(name, telemetry, stamp_ms, value * telemetry.mm_per_unit):
            raise InputError(message)
        if telemetry.kind == "depth" and telemetry.dry_silence_ms is None:
            if _has_rows_only_in_rain(stamp_ms, value):
                raise InputError(
                    f"gauge {name!r} has rows only while it rains; give --kind tips if each row is a tip, "
                    "--dry-silence 90d if no row means no rain, or --dry-silence 0 if the other rows were lost"
                )
            if note := _extra_rows_in_rain(stamp_ms, value):
                notes[note] = None
        if telemetry.unit is None and telemetry.counts_tips and np.any(value % 1 > 0):
            telemetry = replace(telemetry, unit="mm")
            notes["values that are not whole numbers were read as millimetres, not as tips"] = None
        if telemetry.kind == "counter" and telemetry.dry_silence_ms is None and _is_event_log(stamp_ms, value):
            telemetry = replace(telemetry, dry_silence_ms=LONGEST_SILENCE_MS)
            notes["a counter that writes a row for each tip was read as dry between its rows"] = None
        if telemetry != declared:
            settled[name] = telemetry
    return replace(settings, gauges={**settings.gauges, **settled}), list(notes)


def _has_rows_only_in_rain(stamp_ms: Ints, depth: Floats) -> bool:
    if len(depth) < 20 or np.mean(depth > 0) < 0.95:
        return False
    spacing_ms = np.diff(stamp_ms)
    return bool(np.count_nonzero(spacing_ms > 12 * np.median(spacing_ms)) >= 3)


def _extra_rows_in_rain(stamp_ms: Ints, depth: Floats) -> str | None:
    """A note for a gauge that reports more often while it rains, which allows a finer step than its usual one."""
    spacing_ms, wet = np.diff(stamp_ms), depth[1:] > 0
    if wet.sum() < 5 or wet.mean() > 0.5:
        return None
    in_rain, when_dry = (
        round(np.quantile(spacing_ms[rows], 0.25, method="lower") / MINUTE_MS) * MINUTE_MS for rows in (wet, ~wet)
    )
    if not 0 < in_rain <= when_dry / 1.5:
        return None
    fine, coarse = format_duration(in_rain), format_duration(when_dry)
    return (
        f"rows come every {coarse} when dry and every {fine} in rain; "
        f"for a {fine} series give --step {fine} --dry-silence {coarse}"
    )


def _is_event_log(stamp_ms: Ints, count: Floats) -> bool:
    change, spacing_ms = np.diff(count).round(6), np.diff(stamp_ms)
    if len(change) < 5 or not np.any(change > 0):
        return False
    one_tip = np.mean(change == change[change > 0].min())
    return bool(
        one_tip > 0.8 and np.mean(np.abs(spacing_ms - np.median(spacing_ms)) < np.median(spacing_ms) / 10) < 0.5
    )


def _series(archive: Archive, settings: Settings) -> Iterator[tuple[str, Ints, Floats]]:
    """Each gauge's stamps and values, over a sample of the archive that is all of a small one."""
    taken: dict[int, Readings] = {}
    days = archive.days
    for part in (days, days[len(days) // 2 :], days[::-1]):
        count = 0
        for day, readings in zip(part.tolist(), by_days(archive, part), strict=True):
            taken[day] = readings
            if (count := count + len(readings)) > _SAMPLE_READINGS:
                break
    sample = without_sentinels(Readings.join(archive.names, [taken[day] for day in sorted(taken)]), settings)
    bounds, stamp_ms, value = split_by_gauge(sample.gauge, sample.stamp_ms, sample.value, len(sample.names), 0)
    for name, (start, stop) in zip(sample.names, bounds.tolist(), strict=True):
        if start < stop:
            yield name, stamp_ms[start:stop], value[start:stop]
