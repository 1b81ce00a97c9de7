"""A reached cluster: its topics, and the clients that work on it."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import Self, TypeVar

from stream_imputer.adapters.kafka.clients.interface import (
    AccessError,
    BrokerError,
    Edge,
    Fetched,
    OffsetGoneError,
    Reader,
    RefusedError,
    Writer,
    choose_client,
)
from stream_imputer.adapters.kafka.connection import Connection
from stream_imputer.domain.errors import InputError

PATIENCE_S = 15
FETCH_MESSAGES = 5_000

_NEW_TOPIC_WAIT_S = 5
_STALL_S = 90
"""Longer than a crashed producer's open transaction can block a read."""
_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


def check_topic_names(*topics: str) -> None:
    for topic in topics:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic) or topic in (".", ".."):
            raise InputError(f"{topic!r} is not a topic name; use up to 249 letters, digits, '.', '_' and '-'")
        if topics.count(topic) > 1:
            raise InputError(f"the topic {topic} would serve two purposes; give each a topic of its own")


class Cluster:
    """A context manager that closes every client that it opened. Its questions are retried through a short outage."""

    def __init__(self, connection: Connection, topic: str, stopping: threading.Event | None = None) -> None:
        """Reach the brokers by asking about `topic`, which need not exist. `stopping` cuts the retries short."""
        self._stopping = stopping or threading.Event()
        self.connection = connection
        self.client = choose_client(connection)
        self._opened = ExitStack()
        try:
            self._admin = self._opened.enter_context(closing(self._patiently(lambda: self.client.Admin(connection))))
            self.partitions(topic)
        except BrokerError as error:
            self._opened.close()
            if isinstance(error, AccessError):
                remedy = "check the user name, the password, the SASL mechanism and the user's rights"
                raise AccessError(f"Kafka at {connection.brokers} refused access: {error}; {remedy}") from None
            remedy = "check --brokers and the security options"
            raise BrokerError(f"cannot reach Kafka at {connection.brokers}: {error}; {remedy}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._opened.close()
        if isinstance(error, BrokerError):
            raise type(error)(f"Kafka at {self.connection.brokers}: {error}") from None

    def writer(self, transactional_id: str | None = None) -> Writer:
        return self._opened.enter_context(closing(self.client.Writer(self.connection, transactional_id)))

    def reader(self, group: str, topic: str) -> Reader:
        return self._opened.enter_context(closing(self.client.Reader(self.connection, group, topic)))

    def partitions(self, topic: str) -> int:
        return self._patiently(lambda: self._admin.partitions(topic))

    def identity(self, topic: str) -> str:
        """What offsets belong to: they mean nothing in a later topic of the same name."""
        return f"{topic} {self._patiently(lambda: self._admin.topic_id(topic))}"

    def config(self, topic: str) -> dict[str, str]:
        return self._patiently(lambda: self._admin.config(topic))

    def offsets(self, topic: str, partitions: int, edge: Edge) -> list[int]:
        return self._patiently(lambda: self._admin.offsets(topic, partitions, edge))

    def require(self, topic: str) -> int:
        """The number of partitions of a topic that must exist. News of a new topic takes a moment to spread."""
        deadline = time.monotonic() + _NEW_TOPIC_WAIT_S
        while not (partitions := self.partitions(topic)):
            if time.monotonic() > deadline:
                raise InputError(f"the topic {topic} does not exist at {self.connection.brokers}; create it first")
            time.sleep(0.1)
        return partitions

    def ensure(self, topic: str, partitions: int, *configs: Mapping[str, str]) -> int:
        """Create the topic if it is absent, with the first settings that the cluster allows. Returns its partitions."""
        for config in () if self.partitions(topic) else configs:
            try:
                self._patiently(partial(self._admin.create, topic, partitions, config))
                break
            except RefusedError as error:
                if config is configs[-1]:
                    wanted = "".join(f", {name}={value}" for name, value in config.items())
                    raise RefusedError(f"cannot create {topic} (partitions={partitions}{wanted}). {error}") from None
        return self.require(topic)

    def resume(self, topic: str, partitions: int, stored: Mapping[int, int], skip_lost: bool) -> dict[int, int]:
        """Where to read each partition from: its stored offset, or else its start."""
        starts = dict(enumerate(self.offsets(topic, partitions, "first")))
        ends = self.offsets(topic, partitions, "written")
        for number, offset in stored.items():
            if number in starts and starts[number] <= offset <= ends[number]:
                starts[number] = offset
                continue
            loss = f"partition {number} of {topic} no longer holds offset {offset:,}, where reading stopped"
            if not skip_lost:
                raise OffsetGoneError(
                    f"{loss}: retention has removed unread messages; "
                    "start once with --skip-lost-input to go on from the earliest that is left"
                )
            log.warning("%s; going on from the earliest offset", loss)
        return starts

    def read(
        self, group: str, topic: str, starts: Mapping[int, int], ends: Mapping[int, int], keys: bool = False
    ) -> Iterator[Fetched]:
        """The committed messages from `starts` up to `ends`."""
        if not (unread := {number: start for number, start in starts.items() if start < ends[number]}):
            return
        with closing(self.client.Reader(self.connection, group, topic)) as reader:
            reader.assign(unread)
            moved_at = time.monotonic()
            while unread:
                for fetched in reader.fetch(FETCH_MESSAGES, 0.1, keys):
                    yield fetched.before(ends[fetched.partition])
                for number, position in reader.positions().items():
                    if position > unread.get(number, position):
                        unread[number], moved_at = position, time.monotonic()
                        if position >= ends[number]:
                            reader.pause(number, True)
                            del unread[number]
                if time.monotonic() - moved_at > _STALL_S:
                    cause = self._cause_of_stall(topic, unread)
                    raise BrokerError(f"reading {topic} made no progress for {_STALL_S} s{cause}")

    def _cause_of_stall(self, topic: str, stalled: Mapping[int, int]) -> str:
        committed = self.offsets(topic, self.partitions(topic), "committed")
        for number, position in stalled.items():
            if position >= committed[number]:
                return (
                    f", behind a transaction that is open from offset {committed[number]} of partition {number}; "
                    "if that lasts, find it with `kafka-transactions.sh find-hanging`, and abort it in every partition"
                )
        return ""

    def holds_messages(self, group: str, topic: str) -> bool:
        partitions = self.partitions(topic)
        if not partitions:
            return False
        starts, ends = (dict(enumerate(self.offsets(topic, partitions, edge))) for edge in ("first", "committed"))
        return any(fetched.values for fetched in self.read(group, topic, starts, ends))

    def _patiently(self, call: Callable[[], _Result]) -> _Result:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            try:
                return call()
            except BrokerError as error:
                if isinstance(error, AccessError) or time.monotonic() > deadline or self._stopping.wait(0.1):
                    raise
