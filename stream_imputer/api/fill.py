"""The fill job: choose a model, fill, and keep a summary."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stream_imputer.adapters.files.write.output import check_output, write_records
from stream_imputer.api.fill_summary import FillSummary
from stream_imputer.api.oddities import twin_ids
from stream_imputer.api.sources import Job, Opened, open_model, open_readings
from stream_imputer.domain.atomic import refuse_overwriting
from stream_imputer.domain.errors import InputError
from stream_imputer.domain.progress import Progress
from stream_imputer.domain.readings import SPAN_OPENS
from stream_imputer.domain.records import Records
from stream_imputer.engine.archive import Archive
from stream_imputer.engine.batch.backfill import backfill
from stream_imputer.engine.batch.infer_telemetry import refuse_coarser_readings
from stream_imputer.engine.extent import find_wild_dates
from stream_imputer.engine.imputer import Imputer
from stream_imputer.models.model import Model
from stream_imputer.models.options import Options


@dataclass(frozen=True)
class Filling:
    imputer: Imputer
    archive: Archive
    summary: FillSummary
    progress: Progress
    out: Path | None
    format: str | None

    def records(self) -> Iterator[Records]:
        """The summary is complete once these have all been taken."""
        for records in backfill(self.imputer, self.archive, progress=self.progress):
            self.summary.add(records)
            yield records

    def write(self, records: Iterable[Records]) -> None:
        """To the file `out`, if there is one."""
        if self.out:
            network = self.imputer.model.network
            self.summary.notes += write_records(records, self.out, network.grid, network.stations, self.format)


@contextmanager
def filling(
    job: Job, model: Path | Model | None, out: Path | None = None, format: str | None = None
) -> Iterator[Filling]:
    """A file `out` that cannot be written is refused before any work is done."""
    if out:
        check_output(out, format)
        refuse_overwriting(out, (*job.sources, job.stations))
    given = None if model is None else open_model(model, job.stations, job.settings)
    if given:
        _refuse_other_options(job, given)
    with open_readings(job.sources, job.settings, job.progress) as opened:
        chosen, how = (given, "the given model") if given else _learn(opened, job)
        imputer = Imputer(chosen, opened.settings)
        if not set(imputer.listed) & set(opened.archive.names):
            raise InputError(
                f"no gauge of the model (such as {imputer.listed[0]!r}) is in the readings (such as "
                f"{opened.archive.names[0]!r}); ids are text and must match exactly, or give --stations to add gauges"
            )
        refuse_coarser_readings(opened.archive, opened.settings, imputer.grid)
        if given:
            opened.notes.extend(twin_ids([*imputer.listed, *opened.archive.names]))
        wild = find_wild_dates(opened.archive, opened.settings, imputer.grid)
        wild = wild[wild.value != SPAN_OPENS]
        slots = set(zip(wild.gauge.tolist(), wild.stamp_ms.tolist(), strict=True))
        opened.summary.set_aside("dated far from all other readings", len(slots))
        step = "the model's" if given else "assumed from the times; --step sets another"
        summary = FillSummary(chosen, how, "as given" if job.settings.step_ms else step, opened.summary, opened.notes)
        yield Filling(imputer, opened.archive, summary, job.progress, out, format)


def _refuse_other_options(job: Job, model: Model) -> None:
    """A model keeps the options that it was fitted with, so others would be dropped."""
    for name in Options.__struct_fields__:
        asked, own = getattr(job.options, name), getattr(model.estimator.options, name)
        is_named = asked != getattr(Options(), name) or (name == "method" and job.names_method)
        if is_named and asked != own and name not in {"seed", "gauges"}:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} {asked} does not match the model, which has {own}; give only one")


def _learn(opened: Opened, job: Job) -> tuple[Model, str]:
    from stream_imputer.models.training import falls_to_starter, fit_model, fit_starter

    history = opened.history(job.stations)
    if falls_to_starter(history.window, history.network, job.options):
        return fit_starter(history.window, history.network), "the readings are too few to train on"
    model = fit_model(history.window, history.network, job.options, job.progress, for_totals=False)
    return model, "trained on the readings themselves"
