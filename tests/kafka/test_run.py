"""The daemon against a real broker, with each client."""

import gc
import json
import logging
import socket
import threading
import weakref
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from kafka import KafkaAdminClient, TopicPartition

from stream_imputer.adapters.kafka import cluster as cluster_module
from stream_imputer.adapters.kafka import transport
from stream_imputer.adapters.kafka.clients.interface import BrokerError, OffsetGoneError
from stream_imputer.adapters.kafka.connection import Connection
from stream_imputer.adapters.kafka.daemon import Daemon
from stream_imputer.adapters.kafka.round_trip import UntilRested, stream_through_broker
from stream_imputer.adapters.kafka.transport import Route
from stream_imputer.domain.errors import InputError
from stream_imputer.domain.network import Network
from stream_imputer.domain.settings import Settings
from stream_imputer.domain.time import MINUTE_MS, Grid
from stream_imputer.engine.imputer import Imputer
from stream_imputer.models.model import Model
from stream_imputer.runtime import partitions
from stream_imputer.runtime.in_memory import Recorder
from tests.kafka.harness import Tail, as_messages, compare, filled, identity, in_slices, send, wait_until


@pytest.fixture(autouse=True)
def quick_settling(monkeypatch):
    monkeypatch.setattr(partitions, "SETTLE_S", 0.1)
    monkeypatch.setattr("stream_imputer.runtime.loop.IDLE_POLL_S", 0.1)
    monkeypatch.setattr("stream_imputer.runtime.loop.COMMIT_S", 0.1)


@pytest.fixture
def route(topic):
    return Route(topic, f"{topic}.filled")


@pytest.fixture
def connection(broker, client):
    return Connection(broker.address, client)


@pytest.fixture
def imputer(model):
    return Imputer(model, Settings())


def catch_up(imputer, connection, route):
    recorder = UntilRested()
    Daemon(imputer, connection, route, recorder, recorder.stopping).run()
    return recorder


@contextmanager
def running(imputer, connection, route):
    recorder, stopping = Recorder(), threading.Event()
    thread = threading.Thread(target=Daemon(imputer, connection, route, recorder, stopping).run)
    thread.start()
    try:
        yield recorder
    finally:
        stopping.set()
        thread.join()


def test_a_catch_up_with_paused_partitions_equals_fill(imputer, connection, route, patchy, monkeypatch):
    monkeypatch.setattr(partitions, "HELD_BYTES", 300_000)
    monkeypatch.setattr(transport, "FETCH_MESSAGES", 200)
    monkeypatch.setattr(transport, "_TURN_MESSAGES", 500)
    recorder = stream_through_broker(imputer, [patchy], connection, route)
    messages = Tail(connection.brokers, route.output).read()
    assert compare(messages, filled(imputer, patchy, only_complete=True)) == {}
    assert (recorder.used, recorder.duplicate, recorder.dead) == (len(patchy), 0, 0)
    with KafkaAdminClient(bootstrap_servers=connection.brokers) as admin:
        offsets = admin.list_group_offsets(route.group_id)[route.group_id]
    assert sum(each.offset for each in offsets.values()) == len(patchy)


def test_bad_repeated_and_late_messages_are_each_accounted_for(imputer, connection, cluster, route, patchy, caplog):
    is_late = np.arange(len(patchy)) == np.nanargmax(patchy.value[: len(patchy) // 2])
    stream_through_broker(imputer, [patchy[~is_late]], connection, route)
    send(connection.brokers, route.input, patchy[np.repeat(np.flatnonzero(is_late), 2)])
    junk = [b"\xff", None, *(json.dumps({"station": "G01", "time": t, "rain_mm": 1}).encode() for t in (0, 7e9))]
    writer = cluster.writer()
    writer.send(route.input, [b"G01"] * len(junk), junk)
    writer.flush()

    recorder = catch_up(imputer, connection, route)
    assert (recorder.used, recorder.duplicate, recorder.dead) == (1, 1, 4)
    letters = Tail(connection.brokers, f"{route.output}.dead").read()
    assert [letter["reason"] for letter in letters] == ["undecodable", "undecodable", "too_late", "future"]
    assert "dead-lettered: 1; `replay` takes them in" in caplog.text
    assert (letters[3]["topic"], letters[3]["value"]) == (route.input, junk[3].decode())
    (late,) = filled(imputer, patchy[is_late])[patchy[is_late].gauge[0] :][:1]
    versions = [m for m in Tail(connection.brokers, route.output).read() if identity(m) == identity(late)]
    assert [(m["revision"], m["status"]) for m in versions] == [(0, "imputed"), (1, "observed")]
    assert versions[1]["rain_mm"] == late["rain_mm"]


def test_the_live_topic_first_gets_every_interval_with_no_lookahead(imputer, connection, route, later):
    readings = later.readings(
        np.where(np.random.default_rng(0).random(later.depth_mm.shape) < 0.1, np.nan, later.depth_mm)
    )
    stream_through_broker(imputer, [readings], connection, replace(route, live=f"{route.input}.live"))
    expected = filled(Imputer(imputer.model, Settings(lookahead=0)), readings)
    live = Tail(connection.brokers, f"{route.input}.live").read()
    assert compare([record for record in live if record["revision"] == 0], expected) == {}


def test_a_new_model_and_then_the_old_one_take_over_without_loss(imputer, connection, route, patchy):
    other = Imputer(Model.interpolating(imputer.model.network), Settings())
    recorders = [
        stream_through_broker(each, [part], connection, route)
        for each, part in zip((imputer, other, imputer), in_slices(patchy, 3), strict=True)
    ]
    messages = Tail(connection.brokers, route.output).read()
    assert compare(messages, filled(imputer, patchy, only_complete=True)).keys() <= {"different"}
    for each, recorder in zip((imputer, other, imputer), recorders, strict=True):
        assert compare(as_messages(recorder.output), filled(each, patchy)).keys() == {"lost"}


def test_a_model_with_another_step_is_refused_before_it_joins(imputer, connection, route, patchy, monkeypatch):
    stream_through_broker(imputer, [patchy[:500]], connection, route)
    monkeypatch.setattr("stream_imputer.adapters.kafka.daemon.Election", None)
    network = Network.from_distances(imputer.model.network.stations, Grid(15 * MINUTE_MS), 0.2)
    with pytest.raises(InputError, match="15min"):
        catch_up(Imputer(Model.interpolating(network), Settings()), connection, route)


def test_input_that_retention_removed_stops_the_daemon_until_told_to_skip(imputer, connection, cluster, route, patchy):
    first, lost, last = in_slices(patchy[:900], 3)
    cluster.ensure(route.input, 1, {})
    stream_through_broker(imputer, [first], connection, route)
    send(connection.brokers, route.input, patchy[len(first) : 900])
    with KafkaAdminClient(bootstrap_servers=connection.brokers) as admin:
        admin.delete_records({TopicPartition(route.input, 0): len(first) + len(lost)})
    with pytest.raises(OffsetGoneError, match="--skip-lost-input"):
        catch_up(imputer, connection, route)
    assert catch_up(imputer, connection, replace(route, skip_lost_input=True)).used == len(last)


def test_an_input_topic_made_anew_is_read_from_its_start(imputer, connection, cluster, route, patchy):
    stream_through_broker(imputer, [patchy[:100]], connection, route)
    with KafkaAdminClient(bootstrap_servers=connection.brokers) as admin:
        admin.delete_topics([route.input])
    wait_until(lambda: not cluster.partitions(route.input))
    assert stream_through_broker(imputer, [patchy[100:600]], connection, route).used == 500


def test_either_client_takes_over_from_the_other(imputer, connection, route, patchy):
    other = replace(connection, client="auto" if connection.client == "kafka-python" else "kafka-python")
    stream_through_broker(imputer, [patchy[:300]], connection, route)
    recorder = stream_through_broker(imputer, [patchy[300:600]], other, route)
    assert (recorder.used, recorder.duplicate) == (300, 0)


def test_partitions_added_while_running_are_read(imputer, connection, cluster, route, patchy, monkeypatch):
    monkeypatch.setattr(transport, "_PARTITION_CHECK_S", 0.2)
    first, second = in_slices(patchy[:600], 2)
    cluster.ensure(route.input, 1, {})
    send(connection.brokers, route.input, first)
    with running(imputer, connection, route) as recorder:
        wait_until(lambda: recorder.used == len(first))
        with KafkaAdminClient(bootstrap_servers=connection.brokers) as admin:
            admin.create_partitions({route.input: 3})
        wait_until(lambda: cluster.partitions(route.input) == 3)
        send(connection.brokers, route.input, second)
        wait_until(lambda: recorder.used == 600)


def test_an_output_with_records_but_no_state_is_refused(imputer, connection, cluster, route, patchy):
    for topic in (route.input, route.output):
        send(connection.brokers, topic, patchy[:1])
    with pytest.raises(InputError, match="no state"):
        catch_up(imputer, connection, route)
    assert not cluster.partitions(route.state)


def test_a_missing_input_is_named_and_never_created(imputer, connection, cluster, route, monkeypatch):
    monkeypatch.setattr(cluster_module, "_NEW_TOPIC_WAIT_S", 0.2)
    with pytest.raises(InputError, match=f"{route.input} does not exist"):
        catch_up(imputer, connection, route)
    assert not cluster.partitions(route.input)


def test_an_unreachable_broker_is_named_at_the_start(imputer, client, route, monkeypatch):
    monkeypatch.setattr(cluster_module, "PATIENCE_S", 0)
    monkeypatch.setattr(f"{cluster_module.choose_client(Connection('a:1', client)).__name__}.REQUEST_TIMEOUT_S", 1)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(BrokerError, match=f"cannot reach Kafka at {address}"):
            catch_up(imputer, Connection(address, client), route)


@pytest.mark.parametrize("step", ["send", "send_offsets", "commit", "after commit"])
def test_a_failure_at_any_step_of_a_commit_repeats_and_loses_nothing(
    imputer, connection, cluster, route, patchy, monkeypatch, step
):
    writer, name = cluster.client.Writer, step.removeprefix("after ")
    original = getattr(writer, name)

    def fail_once(self, *arguments):
        monkeypatch.setattr(writer, name, original)
        if step != "commit":
            original(self, *arguments)
        self.flush()
        raise BrokerError("made to fail")

    readings = in_slices(patchy, 6)[0]
    send(connection.brokers, route.input, readings)
    monkeypatch.setattr(writer, name, fail_once)
    monkeypatch.setattr("stream_imputer.adapters.kafka.service._RETRY_S", 0)
    catch_up(imputer, connection, route)
    assert getattr(writer, name) is original
    assert compare(Tail(connection.brokers, route.output).read(), filled(imputer, readings, only_complete=True)) == {}


def test_a_failed_term_leaves_no_stream_in_memory(imputer, connection, route, patchy, monkeypatch):
    streams, alive, commit = weakref.WeakSet(), [], transport.TopicTransport.commit

    def attached(_, stream):
        if stream:
            streams.add(stream)
            alive.append(len(streams))

    def lose_the_election_twice(self, *arguments):
        if len(alive) < 3:
            self._election._failure = BrokerError("made to fail")
        commit(self, *arguments)

    send(connection.brokers, route.input, patchy[:999])
    monkeypatch.setattr(UntilRested, "attached", attached)
    monkeypatch.setattr(transport.TopicTransport, "commit", lose_the_election_twice)
    monkeypatch.setattr("stream_imputer.adapters.kafka.service._RETRY_S", 0)
    monkeypatch.setattr("stream_imputer.adapters.kafka.service.log", logging.Logger("keeps no tracebacks"))
    gc.disable()
    try:
        catch_up(imputer, connection, route)
    finally:
        gc.enable()
    assert alive == [1, 1, 1]


def test_messages_behind_an_open_transaction_count_as_lag(imputer, connection, cluster, route, patchy, monkeypatch):
    monkeypatch.setattr(transport, "_BLOCKED_CHECK_S", 0)
    monkeypatch.setattr(Recorder, "lagging", lambda _, messages: lags.append(messages))
    lags, writer = [None], cluster.writer(route.input)
    cluster.ensure(route.input, 1, {})
    writer.begin()
    writer.send(route.input, [None], [b"{}"])
    writer.flush()
    send(connection.brokers, route.input, patchy[:99])
    with running(imputer, connection, route):
        wait_until(lambda: lags[-1] == 100, lambda: lags)
        writer.commit()
        wait_until(lambda: lags[-1] == 0, lambda: lags)
