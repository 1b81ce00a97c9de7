"""The client on confluent-kafka. Calls made once per message go through `map`, which keeps them out of Python."""

import struct
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import repeat
from typing import Any
from uuid import UUID

import confluent_kafka as ck
import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from stream_imputer.adapters.kafka.clients import interface
from stream_imputer.adapters.kafka.clients.deadline import within
from stream_imputer.adapters.kafka.clients.interface import COMMIT_TIMEOUT_S, REQUEST_TIMEOUT_S, Edge, Fetched
from stream_imputer.adapters.kafka.connection import Connection
from stream_imputer.domain.errors import InputError

NAME = "confluent-kafka"

admin: Any = import_module("confluent_kafka.admin")  # Its type hints leave out most of its classes.

_DEADLINE_S = COMMIT_TIMEOUT_S + 1
"""Just past the library's own timeouts, whose errors say more."""
_DENIED = {
    KafkaError._AUTHENTICATION,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
}


class _Handle:
    """One librdkafka client. It reports why a connection failed only to a callback, so the last report is kept."""

    def __init__(
        self, connection: Connection, kind: Any, defaults: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> None:
        self._connection = connection
        self._reports: deque[KafkaError] = deque(maxlen=1)
        reports = self._reports

        def report(error: KafkaError) -> None:
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                reports.append(error)

        config = {
            "client.id": "stream-imputer",
            "log_level": 0,
            "reconnect.backoff.max.ms": 1000,
            "socket.nagle.disable": True,
            # By default a broker that hangs holds up a commit of offsets for 60 s, whatever the call's own timeout.
            "socket.timeout.ms": 2 * REQUEST_TIMEOUT_S * 1000,
            "socket.connection.setup.timeout.ms": 2 * REQUEST_TIMEOUT_S * 1000,
            **defaults,
            **connection.settings,
            "bootstrap.servers": connection.brokers,
            "allow.auto.create.topics": False,
            "error_cb": report,
            **fixed,
        }
        try:
            self._client = kind(config)
        except KafkaException as error:
            raise InputError(f"bad Kafka setting: {connection.redact(error.args[0].str())}") from None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise interface.BrokerError(f"no answer in {_DEADLINE_S} s") from None
        except KafkaException as exception:
            error = exception.args[0]
            if error.code() in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT):
                self._collect_reports()
                error = self._reports.pop() if self._reports else error
            if error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE):
                raise interface.OffsetGoneError(error.str()) from None
            if remedy := interface.REFUSALS.get(error.code()):
                raise interface.RefusedError(f"Kafka refused: {error.str()}; {remedy}") from None
            kind = interface.AccessError if error.code() in _DENIED else interface.BrokerError
            raise kind(self._connection.redact(error.str())) from None

    def _collect_reports(self) -> None:
        with suppress(KafkaException):
            self._client.poll(0)

    def close(self) -> None:
        with suppress(KafkaException, interface.BrokerError):
            within(REQUEST_TIMEOUT_S, "closing", self._shut_down)

    def _shut_down(self) -> None:
        self._client.close()


class Admin(_Handle):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, admin.AdminClient, {}, {})

    def partitions(self, topic: str) -> int:
        with self._translated():
            found = self._client.list_topics(topic, timeout=REQUEST_TIMEOUT_S).topics[topic]
            if found.error and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(found.error)
            return len(found.partitions)

    def topic_id(self, topic: str) -> UUID:
        futures = self._client.describe_topics(ck.TopicCollection([topic]), request_timeout=REQUEST_TIMEOUT_S)
        found = self._answer(futures[topic]).topic_id
        return UUID(bytes=struct.pack(">qq", found.get_most_significant_bits(), found.get_least_significant_bits()))

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        wanted = admin.NewTopic(topic, partitions, config=dict(config))
        with self._translated():
            answers = self._client.create_topics([wanted], request_timeout=COMMIT_TIMEOUT_S)
            error = answers[topic].exception(_DEADLINE_S)
            if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise error

    def config(self, topic: str) -> dict[str, str]:
        resource = admin.ConfigResource(admin.ResourceType.TOPIC, topic)
        entries = self._answer(self._client.describe_configs([resource], request_timeout=REQUEST_TIMEOUT_S)[resource])
        return {name: entry.value for name, entry in entries.items()}

    def offsets(self, topic: str, partitions: int, edge: Edge) -> list[int]:
        spec = admin.OffsetSpec.earliest() if edge == "first" else admin.OffsetSpec.latest()
        isolation = ck.IsolationLevel.READ_COMMITTED if edge == "committed" else ck.IsolationLevel.READ_UNCOMMITTED
        asked = {TopicPartition(topic, partition): spec for partition in range(partitions)}
        futures = self._client.list_offsets(asked, isolation_level=isolation, request_timeout=REQUEST_TIMEOUT_S)
        return [self._answer(futures[partition]).offset for partition in asked]

    def _answer(self, future: Future[Any]) -> Any:
        with self._translated():
            return future.result(_DEADLINE_S)

    def _shut_down(self) -> None:
        self._client = None


class Reader(_Handle):
    def __init__(self, connection: Connection, group: str, topic: str) -> None:
        # A short queue stays in the processor's cache. By default librdkafka rests for a second whenever it fills.
        defaults = {"queued.min.messages": 20_000, "max.partition.fetch.bytes": 2**17, "fetch.queue.backoff.ms": 5}
        fixed = {**_CONSUMER, "group.id": group, "auto.offset.reset": "error", "enable.partition.eof": True}
        super().__init__(connection, ck.Consumer, defaults, fixed)
        self._topic = topic
        self._positions: dict[int, int] = {}

    def assign(self, offsets: Mapping[int, int]) -> None:
        self._positions = dict(offsets)
        with self._translated():
            self._client.assign([TopicPartition(self._topic, *position) for position in offsets.items()])

    def fetch(self, limit: int, timeout_s: float, keys: bool = False) -> list[Fetched]:
        with self._translated():
            # `consume` waits for its full count, so the wait is for one message only.
            messages = self._client.consume(limit, 0)
            if not messages and timeout_s > 0 and (messages := self._client.consume(1, timeout_s)):
                messages += self._client.consume(limit, 0)
            if any(map(Message.error, messages)):
                messages = self._without_events(messages)
        partition = np.fromiter(map(Message.partition, messages), np.int32, len(messages))
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
        fetched = []
        for number in np.flatnonzero(np.bincount(partition)).tolist():
            rows = np.flatnonzero(partition == number)
            is_one_run = rows[-1] - rows[0] == len(rows) - 1
            own = messages[rows[0] : rows[-1] + 1] if is_one_run else list(map(messages.__getitem__, rows.tolist()))
            own_keys = list(map(Message.key, own)) if keys else []
            fetched.append(Fetched(number, offsets[rows], list(map(Message.value, own)), own_keys))
            self._advance(number, int(offsets[rows[-1]]) + 1)
        return fetched

    def _without_events(self, messages: list[Any]) -> list[Any]:
        for event in filter(Message.error, messages):
            if event.error().code() != KafkaError._PARTITION_EOF:
                raise KafkaException(event.error())
            self._advance(event.partition(), event.offset())
        return [message for message in messages if not message.error()]

    def _advance(self, partition: int, offset: int) -> None:
        self._positions[partition] = max(self._positions[partition], offset)

    def positions(self) -> dict[int, int]:
        return dict(self._positions)

    def pause(self, partition: int, paused: bool) -> None:
        with self._translated():
            (self._client.pause if paused else self._client.resume)([TopicPartition(self._topic, partition)])


class Member(_Handle):
    def __init__(self, connection: Connection, group: str, topic: str, client_id: str) -> None:
        defaults = {"session.timeout.ms": interface.SESSION_TIMEOUT_MS, "heartbeat.interval.ms": interface.HEARTBEAT_MS}
        fixed = {**_CONSUMER, "group.id": group, "client.id": client_id, "partition.assignment.strategy": "range"}
        super().__init__(connection, ck.Consumer, defaults, fixed)
        self._owned: list[TopicPartition] = []
        self._client.subscribe([topic], on_assign=self._assigned, on_lost=lambda *_: self._owned.clear())

    def _assigned(self, consumer: ck.Consumer, partitions: list[TopicPartition]) -> None:
        self._owned = partitions
        consumer.assign([])

    def poll(self, timeout_s: float) -> bool:
        with self._translated():
            if (event := self._client.poll(timeout_s)) and event.error():
                raise KafkaException(event.error())
        return bool(self._owned)


class Writer(_Handle):
    def __init__(self, connection: Connection, transactional_id: str | None) -> None:
        failures: deque[KafkaError] = deque(maxlen=1)
        defaults = {
            "compression.type": "lz4",
            "linger.ms": 5,
            "retry.backoff.ms": 10,
            "queue.buffering.max.messages": 0,
            # Bootstrapping again after an outage drops the brokers, but goes on waiting for the old group coordinator.
            "metadata.recovery.strategy": "none",
        }
        fixed = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
            **({"transactional.id": transactional_id} if transactional_id else {}),
        }
        super().__init__(connection, ck.Producer, defaults, fixed)
        self._failures = failures
        self._groups: dict[str, object] = {}
        if transactional_id:
            self._transact("init_transactions")

    def begin(self) -> None:
        with self._translated():
            self._client.begin_transaction()

    def send(self, topic: str, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> None:
        with self._translated():
            try:
                deque(map(self._client.produce, repeat(topic), values, keys), maxlen=0)
            except BufferError:
                raise interface.BrokerError("the producer's queue is full; raise queue.buffering.max.*") from None
            self._client.poll(0)  # Frees the messages that have been delivered.

    def send_offsets(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        with self._translated():
            if group not in self._groups:
                # Only a consumer can make this token. It names no generation: the transactional id does the fencing.
                outsider = Reader(self._connection, group, topic)
                self._groups[group] = outsider._client.consumer_group_metadata()
                outsider.close()
        positions = [TopicPartition(topic, *position) for position in offsets.items()]
        self._transact("send_offsets_to_transaction", positions, self._groups[group])

    def commit(self) -> None:
        self._transact("commit_transaction")

    def _transact(self, step: str, *arguments: object) -> None:
        """librdkafka ignores the timeout while it waits for a group coordinator, even one that has left the cluster."""
        with self._translated():
            # By name, since a bound method in a traceback would keep the client open after `close`.
            within(_DEADLINE_S, step, lambda: getattr(self._client, step)(*arguments, COMMIT_TIMEOUT_S))

    def flush(self) -> None:
        with self._translated():
            if self._client.flush(COMMIT_TIMEOUT_S):
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "messages were not acknowledged in time"))
            if self._failures:
                raise KafkaException(self._failures.pop())

    def _shut_down(self) -> None:
        # `Producer.close` would wait on a broker that may be gone. The id's next holder aborts what is left open.
        with suppress(KafkaException):
            self._client.purge(blocking=False)
        self._client = None
