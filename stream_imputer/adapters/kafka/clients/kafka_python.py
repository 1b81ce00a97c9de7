"""The client on kafka-python."""

import gc
import logging
import re
import ssl
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from operator import attrgetter
from typing import Any, cast
from uuid import UUID

import kafka
import numpy as np
from kafka import IsolationLevel, OffsetAndMetadata, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.net.compat import KafkaNetClient
from kafka.partitioner import murmur2

from stream_imputer.adapters.kafka.clients import interface
from stream_imputer.adapters.kafka.clients.deadline import within
from stream_imputer.adapters.kafka.clients.interface import COMMIT_TIMEOUT_S, REQUEST_TIMEOUT_S, Edge, Fetched
from stream_imputer.adapters.kafka.connection import Connection
from stream_imputer.domain.errors import InputError
from stream_imputer.domain.limits import MAX_LISTED_GAUGES, MAX_UNLISTED_GAUGES

NAME = "kafka-python"

_KINDS = (kafka.KafkaAdminClient, kafka.KafkaConsumer, kafka.KafkaProducer)
_SPELLINGS = {
    "sasl.username": "sasl_plain_username",
    "sasl.password": "sasl_plain_password",
    "sasl.mechanisms": "sasl_mechanism",
    "ssl.ca.location": "ssl_cafile",
    "ssl.certificate.location": "ssl_certfile",
    "ssl.key.location": "ssl_keyfile",
    "ssl.key.password": "ssl_password",
}
_DENIED = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError, errors.AuthorizationError)
_CONSUMER = {"enable_auto_commit": False, "isolation_level": "read_committed", "metrics_enabled": False}
_MOST_BOOTSTRAP_TRIES = 3

_hash = lru_cache(MAX_LISTED_GAUGES + MAX_UNLISTED_GAUGES)(lambda key: murmur2(key) & 0x7FFFFFFF)


class _ConnectionFailures(logging.Handler):
    """The library only logs why a connection failed, such as a wrong password; what it raises is a bare timeout."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.cause: Exception | None = None
        self._count = 0
        self._other_threads: set[threading.Thread] = set()

    def watch_new_client(self) -> None:
        """A client logs from the thread that opens it, or from one that it starts. Older ones may be failing too."""
        self.cause, self._other_threads = None, set(threading.enumerate()) - {threading.current_thread()}

    def emit(self, record: logging.LogRecord) -> None:
        for error in () if threading.current_thread() in self._other_threads else record.args or ():
            is_cause = isinstance(error, Exception) and not isinstance(error, errors.KafkaTimeoutError)
            if is_cause and not isinstance(self.cause, _DENIED):
                self.cause = cast(Exception, error)
        # It also leaves each failed socket open in a reference cycle, and a long outage would use up all descriptors.
        self._count += 1
        if self._count % 50 == 0:
            gc.collect()


_failures = _ConnectionFailures()
logging.getLogger("kafka.net.manager").addHandler(_failures)
# The library logs every retry, and at DEBUG its settings with the password.
logging.getLogger("kafka").propagate = False
logging.getLogger("kafka").setLevel(logging.WARNING)


def _own_settings(connection: Connection) -> dict[str, Any]:
    if str(connection.settings.get("sasl.mechanism")).upper() == "OAUTHBEARER":
        raise InputError("OAUTHBEARER needs confluent-kafka; install the `fast` extra, and drop any --kafka-client")
    settings: dict[str, Any] = {}
    for name, value in connection.settings.items():
        own = _SPELLINGS.get(name, name.replace(".", "_"))
        if not (defaults := [kind.DEFAULT_CONFIG[own] for kind in _KINDS if own in kind.DEFAULT_CONFIG]):
            raise InputError(f"kafka-python has no setting {name}; check its spelling, or install the `fast` extra")
        if isinstance(defaults[0], int | float) and isinstance(value, str):
            raise InputError(f"the Kafka setting {name} cannot be {value!r}; give a value like {defaults[0]}")
        settings[own] = str(value).upper() if own in ("security_protocol", "sasl_mechanism") else value
    if settings.get("compression_type") == "none":
        settings["compression_type"] = None
    return settings


@cache
def _addresses(brokers: str) -> deque[str]:
    """The bootstrap addresses, starting with the one that last answered."""
    return deque(address.strip() for address in brokers.split(","))


class _Handle:
    def __init__(
        self, connection: Connection, kind: Any, defaults: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> None:
        # Given several addresses, the library spends its whole timeout on the first that accepts and stays silent.
        self._connection, addresses = connection, _addresses(connection.brokers)
        for tries_left in reversed(range(min(len(addresses), _MOST_BOOTSTRAP_TRIES))):
            try:
                self._open(kind, defaults, {**fixed, "bootstrap_servers": addresses[0]})
                return
            except interface.BrokerError:
                addresses.rotate(-1)
                if not tries_left:
                    raise

    def _open(self, kind: Any, defaults: Mapping[str, Any], fixed: Mapping[str, Any]) -> None:
        connection = self._connection
        networks = []

        def open_network(**config: Any) -> Any:
            networks.append(KafkaNetClient(**config))
            return networks[0]

        config = {
            "client_id": "stream-imputer",
            "bootstrap_timeout_ms": REQUEST_TIMEOUT_S * 1000,
            "reconnect_backoff_max_ms": 1000,
            # The library's 30 s for each of these is how long a broker that hangs would hold up every request.
            "request_timeout_ms": 2 * REQUEST_TIMEOUT_S * 1000,
            "socket_connection_setup_timeout_ms": REQUEST_TIMEOUT_S * 1000,
            "socket_connection_setup_timeout_max_ms": REQUEST_TIMEOUT_S * 1000,
            **defaults,
            **_own_settings(connection),
            "allow_auto_create_topics": False,
            "kafka_client": open_network,
            **fixed,
        }
        _failures.watch_new_client()
        with self._translated():
            try:
                self._client = kind(**{name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG})
            except Exception as error:
                # A constructor that fails leaves its thread and sockets open.
                for network in networks:
                    network.close()
                if isinstance(error, errors.KafkaTimeoutError):
                    error = _failures.cause or error
                if "sasl_mechanism" in config and "socket disconnected" in str(error):
                    # The broker hangs up right after a refusal, and the library often misses the words before it.
                    raise interface.AccessError("it closed the connection at the login") from None
                if isinstance(error, errors.KafkaConfigurationError | ValueError | TypeError | ssl.SSLError):
                    raise InputError(f"bad Kafka setting: {connection.redact(error)}") from None
                raise error from None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            raise interface.OffsetGoneError(str(error)) from None
        except (errors.KafkaError, OSError) as error:
            # Some answers of the broker come only as the text of another error.
            if (code := re.search(r"\[Error (\d+)\]", str(error))) and (remedy := interface.REFUSALS.get(int(code[1]))):
                raise interface.RefusedError(f"Kafka refused: {error}; {remedy}") from None
            kind = interface.AccessError if isinstance(error, _DENIED) else interface.BrokerError
            raise kind(self._connection.redact(error) or type(error).__name__) from None

    def close(self) -> None:
        with suppress(interface.BrokerError), self._translated():
            within(REQUEST_TIMEOUT_S, "closing", self._client.close)


class Admin(_Handle):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, kafka.KafkaAdminClient, {"request_timeout_ms": REQUEST_TIMEOUT_S * 1000}, {})

    def _describe(self, topic: str, *harmless_codes: int) -> Any:
        with self._translated():
            (found,) = self._client.describe_topics([topic])
            if found["error_code"] not in (0, *harmless_codes):
                raise errors.for_code(found["error_code"])(topic)
            return found

    def partitions(self, topic: str) -> int:
        return len(self._describe(topic, errors.UnknownTopicOrPartitionError.errno)["partitions"])

    def topic_id(self, topic: str) -> UUID:
        return UUID(str(self._describe(topic).get("topic_id") or UUID(int=0)))

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        with self._translated(), suppress(errors.TopicAlreadyExistsError):
            self._client.create_topics({topic: {"num_partitions": partitions, "configs": dict(config)}})

    def config(self, topic: str) -> dict[str, str]:
        with self._translated():
            entries = self._client.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        return {name: entry["value"] for name, entry in entries["topic"][topic].items()}

    def offsets(self, topic: str, partitions: int, edge: Edge) -> list[int]:
        spec = OffsetSpec.EARLIEST if edge == "first" else OffsetSpec.LATEST
        isolation = IsolationLevel.READ_COMMITTED if edge == "committed" else IsolationLevel.READ_UNCOMMITTED
        asked = {TopicPartition(topic, partition): spec for partition in range(partitions)}
        with self._translated():
            answers = self._client.list_partition_offsets(asked, isolation)
        return [answers[partition].offset for partition in asked]


class Reader(_Handle):
    def __init__(self, connection: Connection, group: str, topic: str) -> None:
        super().__init__(connection, kafka.KafkaConsumer, {}, {**_CONSUMER, "auto_offset_reset": "none"})
        self._topic = topic

    def assign(self, offsets: Mapping[int, int]) -> None:
        self._client.assign([TopicPartition(self._topic, partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._client.seek(TopicPartition(self._topic, partition), offset)

    def fetch(self, limit: int, timeout_s: float, keys: bool = False) -> list[Fetched]:
        with self._translated():
            polled = self._client.poll(timeout_s * 1000, limit)
        return [
            Fetched(
                place.partition,
                np.fromiter(map(attrgetter("offset"), messages), np.int64, len(messages)),
                list(map(attrgetter("value"), messages)),
                list(map(attrgetter("key"), messages)) if keys else [],
            )
            for place, messages in polled.items()
        ]

    def positions(self) -> dict[int, int]:
        with self._translated():
            return {place.partition: self._client.position(place, 0) for place in self._client.assignment()}

    def pause(self, partition: int, paused: bool) -> None:
        (self._client.pause if paused else self._client.resume)(TopicPartition(self._topic, partition))


class _Ownership(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: Any) -> None:
        self.consumer = consumer
        self.owns = False

    def on_partitions_assigned(self, assigned: set[Any]) -> None:
        self.consumer.pause(*assigned)
        self.owns = bool(assigned)

    def on_partitions_revoked(self, revoked: set[Any]) -> None:
        """Every rebalance revokes; only the assignment that follows says who owns the partition."""
        # In 3.0.13, a rejoin that new metadata started is forgotten if `poll` times out during it: the member then
        # neither joins nor sends heartbeats. This flag stays up until the join is complete.
        self.consumer._coordinator.request_rejoin()

    def on_partitions_lost(self, lost: set[Any]) -> None:
        self.owns = False


class Member(_Handle):
    def __init__(self, connection: Connection, group: str, topic: str, client_id: str) -> None:
        defaults = {"session_timeout_ms": interface.SESSION_TIMEOUT_MS, "heartbeat_interval_ms": interface.HEARTBEAT_MS}
        fixed = {"group_id": group, "client_id": client_id, "partition_assignment_strategy": [RangePartitionAssignor]}
        super().__init__(connection, kafka.KafkaConsumer, defaults, _CONSUMER | fixed)
        self._ownership = _Ownership(self._client)
        self._client.subscribe([topic], listener=self._ownership)

    def poll(self, timeout_s: float) -> bool:
        with self._translated():
            self._client.poll(timeout_s * 1000)
        return self._ownership.owns


class Writer(_Handle):
    def __init__(self, connection: Connection, transactional_id: str | None) -> None:
        defaults = {
            "compression_type": "lz4",
            "batch_size": 500_000,
            "linger_ms": 1000,
            "retry_backoff_ms": 10,
            "max_block_ms": COMMIT_TIMEOUT_S * 1000,
            "metrics_enabled": False,
        }
        fixed = {"enable_idempotence": True, "transactional_id": transactional_id}
        super().__init__(connection, kafka.KafkaProducer, defaults, fixed)
        self._unconfirmed: list[Any] = []
        if transactional_id:
            try:
                with self._translated():
                    self._client.init_transactions()
            except interface.BrokerError:
                self.close()
                raise

    def begin(self) -> None:
        with self._translated():
            self._client.begin_transaction()

    def send(self, topic: str, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> None:
        with self._translated():
            count, send = len(self._client.partitions_for(topic)), self._client.send
            self._unconfirmed += [
                send(topic, value, key, None, None if key is None else _hash(key) % count)
                for key, value in zip(keys, values, strict=True)
            ]

    def send_offsets(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        positions = {TopicPartition(topic, number): OffsetAndMetadata(offset) for number, offset in offsets.items()}
        with self._translated():
            send = partial(self._client.send_offsets_to_transaction, positions, group)
            within(COMMIT_TIMEOUT_S, "send_offsets_to_transaction", send)

    def commit(self) -> None:
        self.flush()
        with self._translated():
            within(COMMIT_TIMEOUT_S, "commit_transaction", self._client.commit_transaction)

    def flush(self) -> None:
        sent, self._unconfirmed = self._unconfirmed, []
        with self._translated():
            self._client.flush(COMMIT_TIMEOUT_S)
            for message in sent:
                if not message.succeeded():
                    message.get(REQUEST_TIMEOUT_S)

    def close(self) -> None:
        # `close` flushes first, and gives up on closing if that times out.
        try:
            self._client.close(timeout=0)
        except errors.KafkaError:
            self._client._sender.force_close()
