"""Workers as real processes, and topics as a `read_committed` consumer sees them."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress

import msgspec
import numpy as np

from stream_imputer.adapters.kafka.clients.interface import BrokerError
from stream_imputer.adapters.kafka.cluster import Cluster
from stream_imputer.adapters.kafka.connection import Connection
from stream_imputer.adapters.kafka.publish import publish
from stream_imputer.adapters.messages.encode import record_lines
from stream_imputer.api.sources import open_readings
from stream_imputer.domain.readings import Readings
from stream_imputer.domain.settings import Layout, Settings
from stream_imputer.domain.time import DAY_MS
from stream_imputer.engine.archive import InMemory
from stream_imputer.engine.batch.backfill import backfill

COMMAND = (sys.executable, "-m", "stream_imputer")
QUICK_FAILOVER = ("--kafka-option=session.timeout.ms=2000", "--kafka-option=heartbeat.interval.ms=300")


def wait_until(condition, explain=lambda: "", timeout_s=180):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout_s} s: {explain()}"
        time.sleep(0.05)
    return result


class Process:
    """`stream-imputer ARGUMENTS`. As a context manager, it is killed on the way out."""

    def __init__(self, *arguments, env=None):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)], stdout=self._log, stderr=self._log, env=os.environ | (env or {})
        )

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.kill()
        self._log.close()

    @property
    def log(self):
        return os.pread(self._log.fileno(), 2**24, 0).decode(errors="replace")

    def wait_for(self, text, times=1):
        wait_until(lambda: self.log.count(text) >= times or self.process.poll() is not None, lambda: self.log)
        assert self.log.count(text) >= times, self.log

    def exit_code(self):
        return self.process.wait(180)

    def stop(self):
        self.process.terminate()
        return self.exit_code()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


def train(network, model_folder):
    """Train the default model on a network's folder, as a user would."""
    with Process(
        "train", network / "history.parquet", "--stations", network / "stations.csv", "--out", model_folder
    ) as job:
        assert job.process.wait() == 0, job.log
    return model_folder


def read_file(path):
    with open_readings([path], Settings()) as opened:
        return opened.archive.between(-(2**60), 2**60)


def send(address, topic, readings):
    with Cluster(Connection(address), topic) as cluster:
        publish(cluster, topic, [readings], Layout())


class Tail:
    """Follows a topic. `messages` holds each partition's in order."""

    def __init__(self, address, topic):
        self._connection, self._topic = Connection(address), topic
        self._positions = {}
        self.messages = []

    def read(self):
        """All that is committed so far."""
        with suppress(BrokerError), Cluster(self._connection, self._topic) as cluster:
            if partitions := cluster.partitions(self._topic):
                ends = dict(enumerate(cluster.offsets(self._topic, partitions, "committed")))
                starts = dict.fromkeys(ends, 0) | self._positions
                fetched = list(cluster.read("tail", self._topic, starts, ends))
                self.messages += [msgspec.json.decode(value) for each in fetched for value in each.values]
                self._positions = ends
        return self.messages

    def wait_for(self, count, explain=lambda: ""):
        def has_enough():
            return len(self.read()) >= count or time.sleep(0.3)

        wait_until(has_enough, lambda: f"{len(self.messages)} of {count} in {self._topic}\n{explain()}")
        return self.messages


def as_messages(chunks):
    return [msgspec.json.decode(line) for records in chunks for line in record_lines(records).splitlines()]


def filled(imputer, readings, only_complete=False):
    """What `fill` gives; or as much of it as a daemon can publish while the topic stays open."""
    last_ms = int(readings.stamp_ms.max()) - (imputer.settings.lookahead + 1) * imputer.grid.step_ms
    return as_messages(backfill(imputer, InMemory(readings), end_ms=last_ms if only_complete else None))


def identity(message):
    return message["station"], message["time"]


def compare(messages, expected):
    """Counts of what is lost, repeated, unexpected, different, or out of its station's time order."""
    wanted, faults, latest = {identity(message): message for message in expected}, Counter(), {}
    seen = Counter(map(identity, messages))
    faults["lost"] = len(wanted.keys() - seen.keys())
    faults["repeated"] = seen.total() - len(seen)
    faults["unexpected"] = len(seen.keys() - wanted.keys())
    for message in messages:
        faults["different"] += wanted.get(identity(message), message) != message
        faults["out of order"] += latest.get(message["station"], "") > message["time"]
        latest[message["station"]] = message["time"]
    return dict(+faults)


def in_slices(readings, count):
    """Time-ordered readings, cut between stamps."""
    cuts = np.searchsorted(readings.stamp_ms, readings.stamp_ms[np.arange(1, count) * len(readings) // count])
    return [readings[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(readings)], strict=True)]


def standing(messages):
    """The highest revision of each station and time."""
    return list({identity(each): each for each in sorted(messages, key=lambda each: each["revision"])}.values())


def revision_faults(messages):
    """Counts of revisions that come twice, and of those that do not follow the one before."""
    latest, seen, faults = {}, set(), Counter()
    for message in messages:
        key, revision = identity(message), message["revision"]
        if (key, revision) in seen:
            faults["repeated"] += 1
        elif revision != latest.get(key, -1) + 1:
            faults["after a hole"] += 1
        seen.add((key, revision))
        latest[key] = revision
    return dict(faults)


def with_late_readings(slices):
    """One reading in 47 of each slice's last day comes with the next slice. A prime spreads them over the gauges."""
    late = slices[0][:0]
    for number, part in enumerate(slices, 1):
        is_late = (
            (np.arange(len(part)) % 47 == 0) & (part.stamp_ms > part.stamp_ms[-1] - DAY_MS) & (number < len(slices))
        )
        yield Readings.join(part.names, [late, part[~is_late]])
        late = part[is_late]


def compare_standing(messages, expected, tip_mm):
    """Counts of the standing records that are lost, or that differ from `fill`'s in status or by over half a tip."""
    found, faults = {identity(message): message for message in standing(messages)}, Counter()
    for wanted in expected:
        if (message := found.get(identity(wanted))) is None:
            faults["lost"] += 1
        elif message["status"] != wanted["status"]:
            faults["another status"] += 1
        elif abs((message["rain_mm"] or 0) - (wanted["rain_mm"] or 0)) > tip_mm / 2 + 0.001:
            faults["another depth"] += 1
    return dict(faults)
