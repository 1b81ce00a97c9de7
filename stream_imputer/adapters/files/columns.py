"""Which columns hold the time, the station and the rain. Where that is in doubt, the user is asked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pyarrow as pa

from stream_imputer.adapters.files import words as vocabulary
from stream_imputer.adapters.files.arrow import distinct
from stream_imputer.adapters.files.numbers import Numbers, is_gap, is_number, is_numeric
from stream_imputer.adapters.files.table import Batch, Table
from stream_imputer.adapters.files.times import is_dated, spells_date
from stream_imputer.adapters.files.words import key, mentions, says_only, words
from stream_imputer.domain.limits import MAX_LISTED_GAUGES
from stream_imputer.domain.settings import Settings

_SAMPLE_ROWS = 200
_CLOCK = re.compile(r"(1899-12-3[01] |1900-01-01 )?\d\d?[:h.]\d\d\b.*|\d{1,4}( ?utc)?", re.IGNORECASE)
_CALENDAR = ("year yyyy yr ano jahr", "month mo mm mes monat", "day dd dy dia tag", "hour hr hh hora", "minute min mi")
_STATION_QUALIFIERS = frozenset({"no", "nr", "number", "num", "ref", "reference", "cod", "rain", "identifier"})


@dataclass(frozen=True)
class Columns:
    """With no `station`, each of `values` is a gauge; `headed` says whether its header is that gauge's name."""

    time: Sequence[int]
    station: int | None
    values: Sequence[int]
    headed: bool = False
    notes: Sequence[str] = field(default_factory=list)


def named(table: Table, wanted: str, option: str) -> list[int]:
    """The column that an option names, or the several that it lists with commas."""
    for names in ([wanted], wanted.split(",")):
        for form in (str.strip, key):
            places = {form(name): column for column, name in reversed(list(enumerate(table.header)))}
            if all(form(name) in places for name in names):
                return [places[form(name)] for name in names]
    starting = [column for column, name in enumerate(table.header) if key(re.split(r"[,(\[]", name)[0]) == key(wanted)]
    if len(starting) == 1:
        return starting
    raise table.error(f"there is no column {wanted!r}; give {option} one of {table.listing()}")


def station_rank(name: str) -> int | None:
    """How surely the name means a station's id, 0 being surest; None if it does not."""
    said = set(words(name))
    if (
        not said
        or any(map(str.isdigit, name))
        or said - vocabulary.STATION - vocabulary.WEAK_STATION - _STATION_QUALIFIERS
    ):
        return None
    if said & vocabulary.STATION:
        return 0 if key(name) == "station" else 2 if "name" in said else 1
    return (4 if "name" in said else 3) if said & vocabulary.WEAK_STATION else None


class ColumnFinder:
    """Judges by the names in the header and by the table's first batch."""

    def __init__(self, table: Table, first: Batch, settings: Settings) -> None:
        self._table, self._first, self._settings = table, first, settings
        self._header = table.header
        self._sample = cache(self._take_sample)

    def find(self) -> Columns:
        layout = self._settings.layout
        chosen = named(self._table, layout.value_column, "--value-column") if layout.value_column else []
        time = named(self._table, layout.time_column, "--time-column") if layout.time_column else self._time()
        rest = [column for column in range(len(self._header)) if column not in {*time, *chosen}]
        station = self._station(rest)
        if station is None:
            found = self._chosen_gauges(time, chosen, rest) if chosen else self._gauges(time, rest)
        else:
            rest.remove(station)
            values = chosen or self._rain([column for column in rest if self._may_be_rain(column)])
            if len(values) > 1:
                raise self._table.error("a table with a station column has one rain column; give --value-column one")
            plain = chosen or not values or key(self._header[values[0]]) == "rainmm"
            found = Columns(time, station, values, notes=[] if plain else [self._rain_note(values[0])])
        self._refuse_mixed_series(found)
        return found

    def _take_sample(self, column: int) -> list[str]:
        """Distinct cells that are not gaps, from across the batch."""
        cells = self._first.columns[column]
        if pa.types.is_nested(cells.type):
            return ["nested"]
        texts = distinct(cells[: 100 * _SAMPLE_ROWS])[0]
        spread = (texts[place].as_py() or "" for place in range(0, len(texts), 1 + len(texts) // _SAMPLE_ROWS))
        return [text.strip() for text in spread if not is_gap(text)]

    def _holds_dates(self, column: int) -> bool:
        cells = self._first.columns[column]
        return is_dated(cells) or (not is_numeric(cells) and any(map(spells_date, self._sample(column)[:20])))

    def _holds_clock(self, column: int) -> bool:
        sample = [text for text in self._sample(column) if any(map(str.isdigit, text))]
        return bool(sample) and all(map(_CLOCK.fullmatch, sample[:20]))

    def _precision(self, column: int) -> int:
        """2 for times with a zone, 1 for other times of day, 0 for dates."""
        sample = self._sample(column)[:20]
        if any(re.search(r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$", text) for text in sample):
            return 2
        return int(any(re.search(r"\d{9}|[ T](?!0?0:00(:00)?(\.0+)?$)\d\d?[:h]\d\d", text) for text in sample))

    def _time(self) -> list[int]:
        everything = range(len(self._header))
        titled = [column for column in everything if mentions(self._header[column], vocabulary.TIME)]
        clocks = [column for column in titled if not self._holds_dates(column) and self._holds_clock(column)]
        clocks += [column for column in titled if self._sample(column) and self._sample(column)[0][:4] == "1899"]
        dated = [column for column in titled if column not in clocks and self._holds_stamps(column)]
        calendar = self._calendar()
        if not dated and len(calendar) >= 3:
            return calendar
        if not (dated := dated or [column for column in everything if self._holds_dates(column)]):
            if any(map(spells_date, self._header)):
                raise self._table.error(
                    "the first row holds dates, not column names; add a header, with a row per time"
                )
            raise self._table.error(f"no column holds times; give --time-column one of {self._table.listing()}")

        def merit(column: int) -> tuple[bool, bool, bool, int]:
            name, precision = self._header[column], self._precision(column)
            clerical = mentions(name, vocabulary.CLERICAL_TIME)
            return (
                not clerical,
                precision > 0,
                key(name) == "time" or mentions(name, frozenset({"end", "to"})),
                precision,
            )

        best = max(dated, key=merit)
        clocks = [column for column in clocks if not mentions(self._header[column], vocabulary.RAIN | {"offset"})]
        if self._precision(best) or not clocks:
            return [best]
        return [best, max(clocks, key=lambda column: mentions(self._header[column], frozenset({"end", "to"})))]

    def _holds_stamps(self, column: int) -> bool:
        return self._holds_dates(column) or any(re.match(r"\d{5}|\d\.\d+[eE]", text) for text in self._sample(column))

    def _calendar(self) -> list[int]:
        keys = [key(name) for name in self._header]
        found: list[int] = []
        for spellings in _CALENDAR:
            column = next((keys.index(word) for word in spellings.split() if word in keys), None)
            if column is None:
                break
            found.append(column)
        return found

    def _station(self, rest: Sequence[int]) -> int | None:
        if wanted := self._settings.layout.station_column:
            return named(self._table, wanted, "--station-column")[0]
        ranks = {column: rank for column in rest if (rank := station_rank(self._header[column])) is not None}
        for column in sorted(ranks, key=ranks.__getitem__):
            if ranks[column] <= 2 and (
                len(rest) > 1 or self._settings.layout.value_column or not self._is_numeric(column)
            ):
                return column
            numbers_rows = self._is_numeric(column) and len(distinct(self._first.columns[column])[0]) > len(self._first)
            if ranks[column] > 2 and len(rest) > 1 and self._sample(column) and not numbers_rows:
                return column
        return None

    def _is_numeric(self, column: int) -> bool:
        """Mostly numbers, or nothing at all: one bad cell must be reported, not lose its column."""
        cells = self._first.columns[column]
        if is_numeric(cells):
            return True
        if is_dated(cells) or pa.types.is_nested(cells.type) or pa.types.is_boolean(cells.type):
            return False
        texts, place = distinct(cells[:_SAMPLE_ROWS])
        votes = [0 if is_gap(text) else 1 if re.match(r"\W*\d", text) else -1 for text in map(str, texts.to_pylist())]
        return bool(np.array(votes)[place].sum() >= 0 or 1 in votes) and not self._holds_dates(column)

    def _may_be_rain(self, column: int) -> bool:
        name = self._header[column]
        if not name and not self._sample(column):
            return False
        if says_only(name, vocabulary.BOOKKEEPING) or name in {"#", "__index_level_0__"} or (not name and column == 0):
            return False
        if says_only(name, vocabulary.OTHER_QUANTITY | vocabulary.TIME) or station_rank(name) in {3, 4}:
            return False
        return vocabulary.ANNOTATION.isdisjoint(words(name)[-1:]) and (
            self._is_numeric(column) or key(name) == "rainmm"
        )

    def _names_rain(self, column: int) -> bool:
        return mentions(self._header[column], vocabulary.RAIN)

    def _behaves_as_rain(self, column: int) -> bool:
        """Often zero; or, from a counter, seldom falling."""
        values = Numbers(".").read(self._first.columns[column])[0]
        values = values[values > -99]
        if self._settings.telemetry_of(self._header[column]).kind == "counter":
            return bool(np.sum(np.diff(values) < 0) <= 0.05 * len(values))
        return bool(np.sum(values == 0) >= 0.2 * len(values) and not np.any(values < 0))

    def _rain(self, candidates: Sequence[int]) -> list[int]:
        """The one rain column, or none in a log that holds only the time of each tip."""
        if not candidates and self._settings.telemetry.kind == "tips":
            return []
        for group in (
            [column for column in candidates if key(self._header[column]) == "rainmm"],
            [column for column in candidates if self._names_rain(column)],
            [column for column in candidates if mentions(self._header[column], vocabulary.VALUE)],
            [column for column in candidates if not mentions(self._header[column], vocabulary.OTHER_QUANTITY)],
        ):
            if len(group) == 1:
                return group
            if group:
                raise self._table.error(
                    f"which column is rain? Give --value-column one of {self._table.listing(group)}"
                )
        raise self._table.error(
            f"no column looks like rain; give --value-column one of {self._table.listing()}, "
            "or --kind tips if each row is a tip"
        )

    def _rain_note(self, column: int) -> str:
        return f"the column {self._header[column]!r} was read as rain"

    def _chosen_gauges(self, time: Sequence[int], chosen: Sequence[int], rest: Sequence[int]) -> Columns:
        generic = mentions(self._header[chosen[0]], vocabulary.RAIN | vocabulary.VALUE)
        among_gauges = any(map(self._may_be_rain, rest)) and not self._is_logger(rest) and not generic
        return Columns(time, None, chosen, headed=len(chosen) > 1 or among_gauges)

    def _is_logger(self, columns: Sequence[int]) -> bool:
        return any(
            mentions(self._header[column], vocabulary.OTHER_QUANTITY)
            and (says_only(self._header[column], vocabulary.OTHER_QUANTITY) or not self._behaves_as_rain(column))
            for column in columns
        )

    def _gauges(self, time: Sequence[int], rest: Sequence[int]) -> Columns:
        """No station column: one gauge among a logger's other sensors, or a wide table."""
        if len(rest) > 2 * MAX_LISTED_GAUGES:
            raise self._table.error(
                f"{len(rest):,} columns are past the limit of {MAX_LISTED_GAUGES:,} gauges; split it"
            )
        gauges = [c for c in rest if self._may_be_rain(c) and (self._names_rain(c) or not self._is_logger([c]))]
        logger = self._is_logger(rest)
        rain = [c for c in gauges if self._names_rain(c) or says_only(self._header[c], vocabulary.VALUE)]
        plain = [c for c in rain if says_only(self._header[c], vocabulary.RAIN | vocabulary.VALUE | vocabulary.MEASURE)]
        one_gauge = (
            not gauges
            or (rain and logger and (len(rain) == 1 or plain))
            or any(not re.search(r"\d", self._header[c]) or len(rain) == 1 for c in plain)
        )
        if one_gauge:
            values = self._rain(gauges)
            if (
                values
                and not logger
                and any(self._sample(c) and self._behaves_as_rain(c) for c in gauges if c not in rain)
            ):
                raise self._table.error(
                    f"is this one gauge, or a column per gauge? Give --value-column {self._header[values[0]]!r}, "
                    "or list the gauges' columns in it with commas"
                )
            return Columns(time, None, values, notes=[self._rain_note(column) for column in values])
        if logger:
            gauges = rain or gauges
            if not rain and not all(map(self._behaves_as_rain, gauges)):
                raise self._table.error(
                    f"which column is rain? Give --value-column one of {self._table.listing(gauges)}"
                )
        taken = {*gauges, *(column for column in rest if self._header[column].endswith("_status"))}
        left = [column for column in rest if column not in taken and self._header[column]]
        notes = [f"columns that are not gauges were left out: {self._table.listing(left)}"] if left else []
        return Columns(time, None, gauges, headed=True, notes=notes)

    def _refuse_mixed_series(self, found: Columns) -> None:
        """Stamps that mostly repeat, with a column that tells the repeats apart, are several series in one."""
        keys = [*found.time, *([] if found.station is None else [found.station])]
        if len(self._header) - len(keys) < 2 or len(found.values) > 20:
            return

        def count_with(*extra: int) -> int:
            codes = np.zeros(len(self._first), np.int64)
            for column in (*keys, *extra):
                codes = codes * 1_000_003 + distinct(self._first.columns[column])[1]
            return 1 + int(np.count_nonzero(np.diff(np.sort(codes))))

        if (series := count_with()) > 0.75 * len(self._first):
            return
        for column, name in enumerate(self._header):
            if column in keys or (column in found.values and not found.headed) or mentions(name, vocabulary.ANNOTATION):
                continue
            sample = self._sample(column)
            if sample == ["nested"] or any(is_number(text) and not text.isdigit() for text in sample):
                continue
            if "0" not in sample and len(sample) < len(self._first) and count_with(column) == len(self._first) > series:
                remedy = (
                    "give --station-column"
                    if found.station is None
                    else "keep the rain rows only, or give it as --station-column"
                )
                raise self._table.error(f"times repeat with each value of the column {name!r}; {remedy}")
