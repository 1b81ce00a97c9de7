"""Follows a topic of records, and publishes their rolling totals. Totals, state and offsets commit as one."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import msgspec
import numpy as np

from stream_imputer.adapters.kafka import topics
from stream_imputer.adapters.kafka.clients.interface import BrokerError, OffsetGoneError
from stream_imputer.adapters.kafka.cluster import FETCH_MESSAGES, Cluster, check_topic_names
from stream_imputer.adapters.kafka.connection import Connection
from stream_imputer.adapters.kafka.election import Election
from stream_imputer.adapters.kafka.service import Service
from stream_imputer.adapters.kafka.store import Store
from stream_imputer.adapters.messages.decode_records import decode_records
from stream_imputer.adapters.messages.encode_totals import total_messages
from stream_imputer.domain.errors import InputError
from stream_imputer.domain.records import Records
from stream_imputer.domain.time import DAY_MS, EARLIEST_MS
from stream_imputer.runtime.tally import Tally
from stream_imputer.uncertainty.follower import Follower, Revised
from stream_imputer.uncertainty.question import Question

Starter = Callable[[Mapping[str, bytes], list[Records]], Follower | None]
"""Makes the follower from the stored state and the first records, once those show the grid."""

_OFFSETS = "kafka.offsets"
_IDLE_S, _MEASURE_S, _PARTITION_CHECK_S = 0.5, 1, 10
_TURN_MESSAGES = 50_000
_LEAD_MS = 7 * DAY_MS

log = logging.getLogger(__name__)


@dataclass
class TotalsService:
    connection: Connection
    input: str
    output: str
    question: Question
    start: Starter
    stopping: threading.Event
    skip_lost_input: bool = False

    def run(self) -> None:
        """Until `stopping` is set. Of several workers with one output, one works and the others stand by."""
        self._state, self._group = f"{self.output}.totals-state", f"stream-imputer.totals.{self.output}"
        check_topic_names(self.input, self.output, self._state)
        self._service = Service(self.connection, self.input, self.stopping)
        self._published = Tally("totals published: {count}")
        self._unusable = Tally("messages left out: {count}; the latest: {detail}", logging.WARNING)
        with self._published, self._unusable:
            self._service.run(self._serve)

    def _serve(self, cluster: Cluster) -> None:
        self._prepare(cluster)
        with Election(cluster, self._group, self._state) as election:
            while not election.is_won(wait_s=1):
                if self.stopping.is_set():
                    return
            self._follow(cluster, election)

    def _prepare(self, cluster: Cluster) -> None:
        partitions, output = cluster.require(self.input), self.output
        is_taken = not cluster.partitions(self._state) and cluster.holds_messages(self._group, output)
        if is_taken or cluster.partitions(topics.state_topic(output)):
            raise InputError(f"{output} holds, or is for, something other than these totals; choose a new --output")
        topics.ensure_series(cluster, output, partitions)
        topics.ensure_compacted(cluster, self._state)

    def _follow(self, cluster: Cluster, election: Election) -> None:
        writer, store = cluster.writer(self._group), Store(cluster, self._group, self._state)
        store.catch_up("written")
        offsets = msgspec.json.decode(store.get(_OFFSETS, b"{}"), type=dict[str, dict[int, int]])
        source = _Source(cluster, self._group, self.input, offsets, self.skip_lost_input)
        follower = self.start(store, [])
        log.info("following %s, with its totals going to %s", self.input, self.output)
        self._service.has_served = True
        parts: list[Records] = []
        committed = source.positions
        while not self.stopping.is_set():
            if not election.is_won():
                raise BrokerError("this worker has lost its place in the group")
            faults = source.read(parts)
            follower = follower or self.start(store, parts)
            revised: list[Revised] = []
            if follower and (positions := source.positions) != committed:
                revised, refused = follower.take(parts, source.behind_ms)
                faults, parts, committed = faults + refused, [], positions
                writer.begin()
                for each in revised:
                    writer.send(self.output, *total_messages(each, self.question))
                offsets[source.identity] = positions
                store.write(writer, {**follower.take_changes(), _OFFSETS: msgspec.json.encode(offsets)})
                writer.send_offsets(self._group, self.input, positions)
                writer.commit()
            self._published.add(sum(len(each.totals) for each in revised))
            self._unusable.add(len(faults), *faults[-1:])


class _Source:
    """The records of a topic. While there is a backlog, its partitions are kept roughly level in time."""

    def __init__(
        self, cluster: Cluster, group: str, topic: str, stored: Mapping[str, Mapping[int, int]], skip_lost: bool
    ) -> None:
        self._cluster, self._topic = cluster, topic
        self._partitions, self.identity = cluster.partitions(topic), cluster.identity(topic)
        starts = cluster.resume(topic, self._partitions, stored.get(self.identity, {}), skip_lost)
        self._reader = cluster.reader(group, topic)
        self._reader.assign(starts)
        self._reached_ms, self._paused = dict.fromkeys(starts, EARLIEST_MS), set[int]()
        self._ends: list[int] = []
        self._measured_at, self._checked_at = -np.inf, time.monotonic()

    @property
    def positions(self) -> dict[int, int]:
        return dict(self._reader.positions())

    @property
    def behind_ms(self) -> int | None:
        """The time that the slowest partition with a backlog has reached."""
        backlog = (number for number, position in self.positions.items() if position < self._ends[number])
        return min(map(self._reached_ms.__getitem__, backlog), default=None)

    def read(self, parts: list[Records]) -> list[str]:
        """Add what has arrived to `parts`. Returns what is wrong with each message that holds no record."""
        faults: list[str] = []
        count, timeout_s = 0, _IDLE_S
        while count < _TURN_MESSAGES:
            try:
                arrived = self._reader.fetch(FETCH_MESSAGES, timeout_s)
            except OffsetGoneError as error:
                raise BrokerError(f"the input's offsets have moved ({error})") from None  # The restart judges the loss.
            for fetched in arrived:
                found, unreadable = decode_records(fetched.values)
                parts += found
                faults, count = faults + unreadable, count + len(fetched.values)
                if found:
                    self._reached_ms[fetched.partition] = int(np.median(found[0].time_ms))
            if not arrived:
                break
            timeout_s = 0
        self._measure()
        return faults

    def _measure(self) -> None:
        cluster, topic = self._cluster, self._topic
        if time.monotonic() - self._checked_at > _PARTITION_CHECK_S:
            self._checked_at = time.monotonic()
            if (cluster.partitions(topic), cluster.identity(topic)) != (self._partitions, self.identity):
                raise BrokerError(f"the partitions of {topic} have changed")
        if time.monotonic() - self._measured_at > _MEASURE_S:
            self._ends, self._measured_at = cluster.offsets(topic, self._partitions, "committed"), time.monotonic()
        limit_ms = np.inf if (behind_ms := self.behind_ms) is None else behind_ms + _LEAD_MS
        ahead = {number for number, reached_ms in self._reached_ms.items() if reached_ms > limit_ms}
        for number in ahead ^ self._paused:
            self._reader.pause(number, number in ahead)
        self._paused = ahead
