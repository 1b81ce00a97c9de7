"""The Python API. Keywords are the command line's options, as in `kind="counter"` or `method="idw"`.

Readings are a pandas table (long or wide), a path, or a list of either. Bad input raises `InputError`.
What the reader has to say is in the summary of `fill`; the other jobs log it as warnings.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import msgspec
import pandas as pd

from stream_imputer.adapters.files.areas import read_areas
from stream_imputer.adapters.files.write.output import records_frame
from stream_imputer.adapters.files.write.totals_table import totals_frame
from stream_imputer.api.fill import filling
from stream_imputer.api.filled import FilledJob
from stream_imputer.api.keywords import Keywords
from stream_imputer.api.sources import Job
from stream_imputer.api.train import run_training
from stream_imputer.domain.declarations import declare, parse_moment
from stream_imputer.domain.errors import InputError
from stream_imputer.domain.records import Records
from stream_imputer.evaluation.plan import Plan
from stream_imputer.models import storage
from stream_imputer.models.model import Model
from stream_imputer.models.options import Options
from stream_imputer.models.registry import check_options
from stream_imputer.uncertainty.question import Question

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AnyPath = str | PathLike[str]
TableLike = pd.DataFrame | AnyPath


def train(
    history: TableLike | list[TableLike],
    stations: TableLike | None = None,
    *,
    out: AnyPath | None = None,
    **options: Unpack[Keywords],
) -> Model:
    """Fit a model, and save it to the folder `out` if one is given. Its held-out scores are in `.scores`."""
    return run_training(_job(history, stations, options), _path(out))[0]


def fill(
    readings: TableLike | list[TableLike],
    model: Model | AnyPath | None = None,
    stations: TableLike | None = None,
    *,
    out: AnyPath | None = None,
    format: str | None = None,
    **options: Unpack[Keywords],
) -> pd.DataFrame:
    """The complete, labelled series as a long table, also written to the file `out` if one is given.

    With no model it trains on the readings themselves, or uses the starter model where they are too few.
    The table's `attrs["summary"]` holds the figures of what was done, and `attrs["account"]` tells it in words.
    """
    with filling(_job(readings, stations, options), _model(model), _path(out), format) as job:
        records: Iterable[Records] = job.records()
        if out:
            job.write(records := list(records))
        filled = records_frame(records)
    filled.attrs["summary"] = job.summary.figures()
    filled.attrs["account"] = "\n".join(job.summary.lines())
    return filled


def evaluate(
    history: TableLike | list[TableLike],
    stations: TableLike | None = None,
    *,
    out: AnyPath | None = None,
    against: Sequence[str] = (),
    split: str | None = None,
    preset: str | None = None,
    **options: Unpack[Keywords],
) -> pd.DataFrame:
    """Backtest and compare methods, and return the scores. With `out`, also write them and the report there."""
    from stream_imputer.api.evaluate import run_evaluation

    plan = Plan(split, (against,) if isinstance(against, str) else tuple(against), preset)
    return run_evaluation(_job(history, stations, options), plan, _path(out))[0]


def totals(
    filled: TableLike | list[TableLike],
    window: str | Sequence[str],
    *,
    threshold: str | Sequence[str] | Mapping[str, float] = (),
    areas: TableLike | None = None,
    rolling: bool = False,
    timezone: str | None = None,
    model: Model | AnyPath | None = None,
    tip_mm: float | None = None,
) -> pd.DataFrame:
    """Totals of filled records, with 90% ranges. A threshold is written as `"1h=20"`, or as `{"1h": 20}`."""
    from stream_imputer.api.totals import run_totals

    given_areas = None if areas is None else read_areas(_source(areas))
    question = Question.parse(_texts(window), _texts(threshold), given_areas, rolling, timezone)
    return totals_frame(run_totals(_filled_job(filled, model, tip_mm), question), question)


def sample(
    filled: TableLike | list[TableLike], seed: int, *, model: Model | AnyPath | None = None, tip_mm: float | None = None
) -> pd.DataFrame:
    """The records, with a random draw in place of each estimate. The same seed gives the same series."""
    from stream_imputer.api.sample import run_sample

    with _filled_job(filled, model, tip_mm).open() as opened:
        return records_frame(run_sample(opened, seed))


def plot(
    filled: TableLike | list[TableLike],
    out: AnyPath | None = None,
    *,
    gauge: str | Sequence[str] = (),
    start: str | date | None = None,
    end: str | date | None = None,
    threshold: str | Sequence[str] | Mapping[str, float] = (),
    timezone: str | None = None,
    model: Model | AnyPath | None = None,
    tip_mm: float | None = None,
) -> "Figure":
    """A Matplotlib figure of filled records, also saved to `out` if that is given. `start` is `--from`."""
    from stream_imputer.api.plot import View, find_storm, save_picture
    from stream_imputer.evaluation.storm_picture import draw_storm

    from_ms, to_ms = (None if moment is None else parse_moment(moment, timezone) for moment in (start, end))
    with _filled_job(filled, model, tip_mm).open() as opened:
        figure = draw_storm(find_storm(opened, View(_texts(gauge), from_ms, to_ms, _texts(threshold), timezone)))
    if out is not None:
        save_picture(figure, Path(out))
    return figure


def load_model(folder: AnyPath) -> Model:
    return storage.load_model(Path(folder))


def save_model(model: Model, folder: AnyPath) -> None:
    storage.save_model(model, Path(folder))


def _job(tables: TableLike | list[TableLike], stations: TableLike | None, options: Mapping[str, Any]) -> Job:
    """`gauges` is the settings of single gauges when it is a mapping, and the gauges to fit when it is a list."""
    own = {
        name: value
        for name, value in options.items()
        if name in Options.__struct_fields__ and value is not None and not isinstance(value, dict)
    }
    try:
        method = check_options(msgspec.convert(own, Options))
    except msgspec.ValidationError as error:
        raise InputError(f"bad option: {error}") from error
    settings = declare({name: options[name] for name in options.keys() - own.keys()})
    return Job(
        _sources(tables),
        None if stations is None else _source(stations),
        settings,
        method,
        names_method="method" in own,
    )


def _filled_job(tables: TableLike | list[TableLike], model: Model | AnyPath | None, tip_mm: float | None) -> FilledJob:
    return FilledJob(_sources(tables), _model(model), declare({"tip_mm": tip_mm}).telemetry.tip_mm)


def _model(model: Model | AnyPath | None) -> Model | Path | None:
    return model if model is None or isinstance(model, Model) else Path(model)


def _texts(given: str | Sequence[str] | Mapping[str, float]) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{key}={value}" for key, value in given.items()]
    return [str(each) for each in (given if pd.api.types.is_list_like(given) else [given])]


def _sources(tables: TableLike | list[TableLike]) -> list[pd.DataFrame | Path]:
    return [_source(table) for table in (tables if isinstance(tables, list | tuple) else [tables])]


def _path(out: AnyPath | None) -> Path | None:
    return None if out is None else Path(out)


def _source(table: TableLike) -> pd.DataFrame | Path:
    if not isinstance(table, pd.DataFrame | str | PathLike):
        raise InputError(f"a {type(table).__name__} is not a table; give a pandas DataFrame or a path")
    return table if isinstance(table, pd.DataFrame) else Path(table)
