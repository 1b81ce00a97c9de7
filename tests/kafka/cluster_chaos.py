"""Kills and freezes the brokers of a replicated cluster under a working daemon. Only `scripts/chaos` runs it."""

import signal
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from confluent_kafka import KafkaException, Producer

from stream_imputer.adapters.messages.encode import reading_lines, station_keys
from stream_imputer.domain.settings import Layout
from tests.kafka.chaos import ACTIVE
from tests.kafka.harness import in_slices, send, wait_until, with_late_readings
from tests.watching import scrape, url_in

_TICK_S = 0.5
_SLICES = 1200
"""Enough for ten minutes."""


class Feed:
    """Sends a slice of readings at every tick, and notes when the worker commits records."""

    def __init__(self, brokers, topic, slices, worker):
        self._topic, self._slices, self._worker = topic, deque(slices), worker
        self._producer = Producer(
            {
                "bootstrap.servers": brokers.address,
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "socket.timeout.ms": 5000,
                "topic.metadata.refresh.interval.ms": 2000,
                "log_level": 0,
            }
        )
        self._published, self._published_at = 0, time.monotonic()
        self.longest_pause_s = 0

    def until(self, is_done):
        while not is_done():
            self._send(self._slices.popleft())
            time.sleep(_TICK_S)
            metrics = scrape(url_in(self._worker.log))
            published = sum(value for key, value in metrics.items() if key[0] == "records_total")
            self.longest_pause_s = max(self.longest_pause_s, time.monotonic() - self._published_at)
            if published > self._published:
                self._published, self._published_at = published, time.monotonic()

    def run_for(self, seconds):
        """And then until records come, so that no pause is cut short."""
        deadline = time.monotonic() + seconds
        self.until(lambda: self._published_at > deadline)

    def partitions(self):
        """By topic. Empty while the cluster does not answer."""
        try:
            topics = self._producer.list_topics(timeout=2).topics
        except KafkaException:
            return {}
        return {name: list(topic.partitions.values()) for name, topic in topics.items()}

    def is_replicated(self):
        found = [each for partitions in self.partitions().values() for each in partitions]
        return found and all(len(each.isrs) == 3 for each in found)

    def finish(self):
        for readings in self._slices:
            self._send(readings)
            assert not self._producer.flush(120)

    def _send(self, readings):
        for key, value in zip(station_keys(readings), reading_lines(readings, Layout()).splitlines(), strict=True):
            self._producer.produce(self._topic, value, key)
        self._producer.poll(0)


def disturb_cluster(brokers, chaos, topic, readings, freeze_s):
    """Send all the readings. Returns the longest time without a commit of records during each disturbance."""
    first, *slices = with_late_readings([part for part in in_slices(readings, _SLICES) if len(part)])
    send(brokers.address, topic, first)
    worker = chaos.start_worker("--metrics-port=0")
    worker.wait_for(ACTIVE)
    feed, pauses_s = Feed(brokers, topic, slices, worker), {}
    feed.run_for(10)

    def leader_of(name):
        return brokers.nodes[wait_until(feed.partitions)[name][0].leader]

    def disturb(name, begin, end, seconds):
        print(f"{time.strftime('%T')} {name}", file=sys.stderr)
        feed.longest_pause_s = 0
        begin()
        feed.run_for(seconds)
        with ThreadPoolExecutor() as aside:
            ending = aside.submit(end)
            feed.until(ending.done)
        ending.result()
        feed.until(feed.is_replicated)
        feed.run_for(2)
        pauses_s[name] = feed.longest_pause_s

    try:
        node = leader_of(f"{chaos.output}.state")
        disturb("the state's leader killed", partial(node.stop, crash=True), node.start, 20)
        node = leader_of("__consumer_offsets")
        disturb("the group coordinator restarted", node.stop, node.start, 20)
        for role, led in (("transaction", "__transaction_state"), ("group", "__consumer_offsets")):
            node = leader_of(led)
            freeze, thaw = (partial(node.send_signal, each) for each in (signal.SIGSTOP, signal.SIGCONT))
            disturb(f"the {role} coordinator frozen", freeze, thaw, freeze_s)
        feed.finish()
    finally:
        print(worker.log, file=sys.stderr)
    return pauses_s
