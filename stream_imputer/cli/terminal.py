"""Progress bars and notes, on standard error."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from stream_imputer.domain.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar at a time, named after the stage. Nothing is drawn unless standard error is a terminal."""
    from tqdm import tqdm

    bars: dict[str, Any] = {}
    with ExitStack() as shown:

        def progress(stage: str, done: int, total: int) -> None:
            if stage not in bars:
                shown.close()
                bars.clear()
                bars[stage] = shown.enter_context(tqdm(desc=stage, leave=False, disable=None, unit=""))
            bars[stage].total = total or None
            bars[stage].update(done - bars[stage].n)

        yield progress


def say(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(line, err=True)
