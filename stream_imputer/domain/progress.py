"""How long work reports progress without knowing who watches."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage's name, the units done so far and their total."""


def unwatched(stage: str, done: int, total: int) -> None:
    """The progress callback for when nobody watches."""
