"""A deadline for the library calls that take no timeout, or do not keep to it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from stream_imputer.adapters.kafka.clients.interface import BrokerError


def within(timeout_s: float, what: str, call: Callable[[], object]) -> None:
    """A call that does not return in time is left on a thread that cannot hold up exit."""
    outcome: Future[object] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        outcome.result(timeout_s)
    except TimeoutError:
        raise BrokerError(f"no answer to {what} in {timeout_s} s") from None
