"""A line in the log, now and then, on the work that a service has done."""

import logging
import time
from dataclasses import dataclass
from typing import Self

_EVERY_S = 60

log = logging.getLogger(__name__)


@dataclass
class Tally:
    """Logs the first count at once, then at most one line a minute, and what is left when its `with` ends."""

    line: str
    """With `{count}`, and any `{detail}`."""
    level: int = logging.INFO
    _count: int = 0
    _detail: str = ""
    _due_at: float = 0

    def add(self, count: int, detail: str = "") -> None:
        """Call it with 0 too, so that a count is not held back until more work comes."""
        self._count, self._detail = self._count + count, detail or self._detail
        if self._count and time.monotonic() >= self._due_at:
            self._report()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        if self._count:
            self._report()

    def _report(self) -> None:
        log.log(self.level, "%s", self.line.format(count=f"{self._count:,}", detail=self._detail))
        self._count, self._due_at = 0, time.monotonic() + _EVERY_S
