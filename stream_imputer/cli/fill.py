"""`stream-imputer fill`."""

from pathlib import Path

import click
from click.core import ParameterSource

from stream_imputer.cli.options.common import PATH, format_option, model_option, settings_options, stations_option
from stream_imputer.cli.options.method import method_options
from stream_imputer.cli.options.sections import Sectioned
from stream_imputer.cli.terminal import progress_bar
from stream_imputer.domain.settings import Settings
from stream_imputer.models.options import Options


@click.command(cls=Sectioned)
@click.argument("readings", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE", help="The filled file: .csv, .parquet, .nc or .dat.")
@model_option
@stations_option
@format_option
@settings_options("lookahead")
@method_options
def command(
    readings: tuple[Path, ...],
    out: Path,
    model: Path | None,
    stations: Path | None,
    format: str | None,
    settings: Settings,
    options: Options,
) -> None:
    """Fill the gaps in files.

    With no model it trains on the readings themselves, or uses the starter model where they are too few.
    """
    from stream_imputer.api.fill import filling
    from stream_imputer.api.sources import Job

    names_method = click.get_current_context().get_parameter_source("method") != ParameterSource.DEFAULT
    with (
        progress_bar() as progress,
        filling(Job(readings, stations, settings, options, progress, names_method), model, out, format) as job,
    ):
        job.write(job.records())
    click.echo("\n".join([*job.summary.lines(), f"Wrote {out}"]))
