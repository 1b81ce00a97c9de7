"""The bridge job: MQTT messages into a Kafka topic, each at least once."""

import hashlib
import logging
import re
import threading
from collections.abc import Sequence
from contextlib import ExitStack

from stream_imputer.adapters.kafka.cluster import Cluster, check_topic_names
from stream_imputer.adapters.kafka.connection import DEFAULT_PARTITIONS, Connection
from stream_imputer.adapters.kafka.service import Service
from stream_imputer.adapters.kafka.topics import ensure_series
from stream_imputer.adapters.mqtt.endpoint import Endpoint
from stream_imputer.adapters.mqtt.subscriber import Subscriber
from stream_imputer.domain.errors import InputError
from stream_imputer.runtime.tally import Tally

MOST_PAYLOAD_BYTES = 900_000
"""With the longest MQTT topic as its key, this still fits Kafka's default limit. More would block all that follows."""

_IDLE_S = 0.25
_FILTER = re.compile(r"(([^+#/\0]*|\+)/)*([^+#/\0]*|[+#])")

log = logging.getLogger(__name__)


def run_bridge(
    endpoint: Endpoint,
    filters: Sequence[str],
    connection: Connection,
    topic: str,
    stopping: threading.Event,
    client_id: str | None = None,
) -> None:
    """Until `stopping` is set. The MQTT session stays open while Kafka is away."""
    check_topic_names(topic)
    for each in filters:
        if not each or not _FILTER.fullmatch(each):
            raise InputError(f"--subscribe {each!r} is not a topic filter; + stands for a whole level, # for the rest")
    service = Service(connection, topic, stopping)
    copied = Tally("messages copied to {detail}: {count}")
    cut = Tally(f"messages cut to {MOST_PAYLOAD_BYTES:,} bytes: {{count}}, such as one on {{detail}}", logging.WARNING)
    subscriber: Subscriber | None = None

    def copy(cluster: Cluster) -> None:
        nonlocal subscriber
        ensure_series(cluster, topic, DEFAULT_PARTITIONS)
        writer = cluster.writer()
        if subscriber is None:
            session = client_id or _session_name(cluster.identity(topic))
            log.info("the MQTT client id is %s", session)
            subscriber = opened.enter_context(Subscriber(endpoint, filters, session))
        service.has_served = True
        while not stopping.is_set():
            if deliveries := subscriber.peek(_IDLE_S):
                payloads = [each.payload[:MOST_PAYLOAD_BYTES] for each in deliveries]
                writer.send(topic, [each.topic for each in deliveries], payloads)
                writer.flush()
                subscriber.acknowledge(len(deliveries))
            copied.add(len(deliveries), topic)
            too_long = [repr(each.topic.decode()) for each in deliveries if len(each.payload) > MOST_PAYLOAD_BYTES]
            cut.add(len(too_long), *too_long[:1])

    with copied, cut, ExitStack() as opened:
        service.run(copy)


def _session_name(topic_identity: str) -> str:
    """The same after a restart, but not for a test cluster's bridge, which would else take this one's messages.

    Every broker accepts 23 letters and digits.
    """
    return "imputer" + hashlib.sha256(topic_identity.encode()).hexdigest()[:16]
