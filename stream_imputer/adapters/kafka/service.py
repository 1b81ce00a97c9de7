"""Keeps a long-running job alive through Kafka's outages."""

import gc
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from stream_imputer.adapters.kafka.clients.interface import AccessError, BrokerError
from stream_imputer.adapters.kafka.cluster import Cluster
from stream_imputer.adapters.kafka.connection import Connection

_RETRY_S = 1.0

log = logging.getLogger(__name__)


@dataclass
class Service:
    """The brokers must answer at the start; after that they are tried for ever."""

    connection: Connection
    topic: str
    stopping: threading.Event
    has_served: bool = False
    """The job sets this once it works. Until then, a refused login or right is taken for a mistake in the settings."""
    other_outages: tuple[type[Exception], ...] = ()
    """Failures of something other than Kafka that may pass, once the job has served."""

    def run(self, serve: Callable[[Cluster], None], retrying: Callable[[], None] = lambda: None) -> None:
        """Call `serve` with fresh clients after each failure that may pass, until `stopping` is set."""
        reached = False
        outages: tuple[type[Exception], ...] = (BrokerError, *self.other_outages)
        while not self.stopping.is_set():
            try:
                with Cluster(self.connection, self.topic, self.stopping) as cluster:
                    reached = True
                    serve(cluster)
            except outages as error:
                if self.stopping.is_set():
                    return
                is_mistake = isinstance(error, (AccessError, *self.other_outages)) and not self.has_served
                if is_mistake or not reached:
                    raise
                log.warning("starting again from the last commit: %s", error)
                retrying()
                self.stopping.wait(_RETRY_S)
            # A failure's traceback holds the job's whole state in a cycle, and full collections are rare.
            gc.collect()
