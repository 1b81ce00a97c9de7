"""The daemon's monitoring options."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from stream_imputer.cli.options import Command
from stream_imputer.runtime.observer import Observer

if TYPE_CHECKING:
    from stream_imputer.engine.imputer import Imputer


@dataclass(frozen=True)
class Monitoring:
    port: int | None


def monitoring_options(command: Command) -> Command:
    """The command gets one `monitoring: Monitoring`."""

    @wraps(command)
    def with_monitoring(metrics_port: int | None, **given: Any) -> None:
        command(monitoring=Monitoring(metrics_port), **given)

    port = click.option(
        "--metrics-port", type=click.IntRange(0, 65535), metavar="P", help="Serve /metrics on this port."
    )
    return port(with_monitoring)


@contextmanager
def start_monitoring(monitoring: Monitoring, imputer: "Imputer", on_pipes: bool) -> Iterator[Observer]:
    """On pipes, standard error carries the dead letters, so only warnings are logged."""
    logging.getLogger("stream_imputer").setLevel(logging.WARNING if on_pipes else logging.INFO)
    yield Observer()
