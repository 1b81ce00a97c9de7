"""What a file says of itself, above its header or in a row of units below it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from stream_imputer.adapters.files.columns import Columns
from stream_imputer.adapters.files.local_time import zone_named_in
from stream_imputer.adapters.files.table import Batch, Table
from stream_imputer.adapters.files.words import TIPS, key, mentions, unit_in, words
from stream_imputer.domain.settings import Unit

_NAME = r"(?:plot title|station(?: id| name)?|site(?: id)?|gauge(?: id)?)\s*[:=]+\s*(.+)|time series identifier:.*@(.+)"
_ZONE = r"(?:utc offset|time ?zone)\s*[:=]+\s*(.+)"
_UNIT = r"(?:value )?units?\s*[:=]+\s*(.+)"


@dataclass(frozen=True)
class Declared:
    """`units` has an entry for each value column."""

    name: str | None
    zone: str | None
    units: Sequence[Unit | None]


def declared_in(table: Table, first: Batch, columns: Columns) -> Declared:
    lines = [": ".join(filter(None, map(str.strip, row))).lstrip("# ") for row in table.preamble]

    def stated(pattern: str) -> str:
        found = next(filter(None, (re.fullmatch(pattern, line, re.IGNORECASE) for line in lines)), None)
        return found[found.lastindex or 0] if found else ""

    has_unit_row = not any(map(str.isdigit, first.text(columns.time[0], 0)))

    def below(column: int) -> str:
        return first.text(column, 0) if has_unit_row else ""

    def unit_of(column: int) -> Unit | None:
        name = table.header[column]
        # `rain_mm` is this program's name for the value, whatever it is in; a gauge's own name may end in anything.
        in_name = None if name == "rain_mm" or len(words(name)) < 1 + columns.headed else unit_in(name.split("(LGR")[0])
        tips = not columns.headed and mentions(name, TIPS)
        return (
            unit_in(below(column))
            or in_name
            or unit_in(unit_column)
            or unit_in(stated(_UNIT))
            or ("tips" if tips else None)
        )

    unit_column = next(
        (
            first.text(column, len(first) // 2)
            for column, name in enumerate(table.header)
            if key(name) in {"unit", "units"}
        ),
        "",
    )
    toa5 = table.preamble[0][1:2] if table.preamble and table.preamble[0][:1] == ["TOA5"] else []
    zones = [*(table.header[column] for column in columns.time), below(columns.time[0])]
    offset = stated(_ZONE)
    zones.append(f"UTC{offset}" if offset[:1] in "+-" and offset else offset)
    return Declared(
        name=(toa5[0] if toa5 else stated(_NAME)).strip() or None,
        zone=next(filter(None, map(zone_named_in, zones)), None),
        units=[unit_of(column) for column in columns.values],
    )
