"""The output folder of `evaluate` and `network`. It may hold the user's own files, so only ours are replaced."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_imputer.cli.options import PATH
from stream_imputer.domain.atomic import replacing
from stream_imputer.domain.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from stream_imputer.evaluation.reports.page import Page

folder_option = click.option("--out", required=True, type=PATH, metavar="DIR", help="The folder for tables and report.")


def check_folder(folder: Path) -> None:
    """Refuse before the long work what could not be written after it."""
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} is not a folder that you may write to; choose another --out")


def write_results(folder: Path, tables: "Mapping[str, pd.DataFrame]", page: "Page") -> None:
    """Write the tables and the report, and print the verdict."""
    for name, table in tables.items():
        columns = [_cells(table[column]) for column in table]
        with replacing(folder / name) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            file.write(",".join(table.columns) + "\n")
            file.writelines(",".join(row) + "\n" for row in zip(*columns, strict=True))
    page.write(folder)
    click.echo("\n".join([*page.verdict, f"Wrote {', '.join(tables)} and report.html in {folder}"]))


def _cells(column: "pd.Series") -> list[str]:
    from stream_imputer.adapters.files.ids import to_cell

    spell = {"O": to_cell, "f": lambda number: str(round(number, 6))}.get(column.dtype.kind, str)
    return ["" if absent else spell(value) for value, absent in zip(column.tolist(), column.isna(), strict=True)]
