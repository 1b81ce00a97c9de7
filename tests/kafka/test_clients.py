"""What the adapter assumes of both clients, checked against a real broker."""

import random
import threading
import time
from unittest.mock import Mock

import pytest
from kafka import KafkaAdminClient, TopicPartition

from stream_imputer.adapters.kafka.clients.deadline import within
from stream_imputer.adapters.kafka.clients.interface import BrokerError, OffsetGoneError
from stream_imputer.adapters.kafka.election import Election
from stream_imputer.adapters.kafka.store import PART_BYTES, Store
from stream_imputer.adapters.kafka.topics import ensure_compacted, ensure_series
from stream_imputer.domain.errors import InputError


def committed(cluster, topic):
    partitions = cluster.partitions(topic)
    starts, ends = (dict(enumerate(cluster.offsets(topic, partitions, edge))) for edge in ("first", "written"))
    return list(cluster.read("test", topic, starts, ends, keys=True))


def committed_values(cluster, topic):
    return [value for fetched in committed(cluster, topic) for value in fetched.values]


def transact(writer, topic, values, offsets=None):
    writer.begin()
    writer.send(topic, [b"key"] * len(values), values)
    if offsets:
        writer.send_offsets(topic, topic, offsets)
    writer.commit()


def leave_a_transaction_open(writer, topic):
    writer.begin()
    writer.send(topic, [b"key"], [b"undone"])
    writer.flush()


def test_keys_go_to_the_partitions_that_java_clients_choose(cluster, topic):
    # The hashes are those of Apache Kafka's own UtilsTest.
    hashes = {b"21": -973932308, b"foobar": -790332482, b"a-little-bit-long-string": -985981536, b"abc": 479470107}
    cluster.ensure(topic, 7, {})
    writer = cluster.writer()
    writer.send(topic, list(hashes), [b"{}"] * len(hashes))
    writer.flush()
    placed = {key: fetched.partition for fetched in committed(cluster, topic) for key in fetched.keys}
    assert placed == {key: (code & 0x7FFFFFFF) % 7 for key, code in hashes.items()}


def test_a_new_holder_of_the_id_fences_the_old_one_and_hides_its_open_transaction(cluster, topic):
    cluster.ensure(topic, 1, {})
    old = cluster.writer(topic)
    transact(old, topic, [b"kept"])
    leave_a_transaction_open(old, topic)
    new = cluster.writer(topic)
    with pytest.raises(BrokerError):
        old.commit()
    transact(new, topic, [b"after"])
    assert committed_values(cluster, topic) == [b"kept", b"after"]


def test_a_writer_goes_on_committing_offsets_after_the_broker_restarts(broker, cluster, topic):
    cluster.ensure(topic, 1, {})
    writer = cluster.writer(topic)
    transact(writer, topic, [b"before"], {0: 0})
    broker.stop()
    broker.start()
    transact(writer, topic, [b"after"], {0: 0})
    assert committed_values(cluster, topic) == [b"before", b"after"]


@pytest.mark.parametrize("call", ["send_offsets_to_transaction", "commit_transaction"])
def test_a_call_that_never_returns_is_an_outage_and_the_next_writer_goes_on(cluster, topic, monkeypatch, call):
    cluster.ensure(topic, 1, {})
    stuck, released = cluster.writer(topic), threading.Event()
    stuck._client = Mock(wraps=stuck._client, **{call: lambda *_: released.wait(60)})
    with monkeypatch.context() as patch, pytest.raises(BrokerError, match="no answer"):
        patch.setattr(cluster.client, "within", lambda _, *rest: within(2, *rest))
        transact(stuck, topic, [b"undone"], {0: 0})
    transact(cluster.writer(topic), topic, [b"after"], {0: 0})
    released.set()
    assert committed_values(cluster, topic) == [b"after"]


def test_a_topic_with_only_aborted_messages_holds_none(cluster, topic):
    cluster.ensure(topic, 1, {})
    old = cluster.writer(topic)
    leave_a_transaction_open(old, topic)
    new = cluster.writer(topic)
    assert not cluster.holds_messages("test", topic)
    transact(new, topic, [b"kept"])
    committed(cluster, topic)
    assert cluster.holds_messages("test", topic)


def test_a_read_that_an_open_transaction_blocks_says_where_it_begins(cluster, topic, monkeypatch):
    monkeypatch.setattr("stream_imputer.adapters.kafka.cluster._STALL_S", 2)
    cluster.ensure(topic, 1, {})
    writer = cluster.writer(topic)
    transact(writer, topic, [b"kept"])
    leave_a_transaction_open(writer, topic)
    with pytest.raises(BrokerError, match=r"open from offset 2 of partition 0.*find-hanging"):
        committed(cluster, topic)


def test_pausing_and_resuming_neither_loses_nor_repeats_messages(cluster, topic):
    cluster.ensure(topic, 1, {})
    values = [str(number).encode() for number in range(3000)]
    writer = cluster.writer()
    writer.send(topic, [b"key"] * len(values), values)
    writer.flush()
    reader = cluster.reader("test", topic)
    reader.assign({0: 0})
    seen = []
    while reader.positions()[0] < len(values):
        seen += [value for fetched in reader.fetch(500, 1) for value in fetched.values]
        reader.pause(0, True)
        assert not reader.fetch(500, 0)
        reader.pause(0, False)
    assert seen == values


def test_an_offset_that_retention_removed_is_an_error(broker, cluster, topic):
    cluster.ensure(topic, 1, {})
    transact(cluster.writer(topic), topic, [b"1", b"2", b"3"])
    with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
        admin.delete_records({TopicPartition(topic, 0): 2})
    with pytest.raises(OffsetGoneError):
        list(cluster.read("test", topic, {0: 0}, {0: 3}))


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_input_is_read(broker, cluster, topic, codec):
    from kafka import KafkaProducer

    cluster.ensure(topic, 1, {})
    with KafkaProducer(bootstrap_servers=broker.address, compression_type=codec) as producer:
        producer.send(topic, b"rain" * 500)
    assert [fetched.values for fetched in committed(cluster, topic)] == [[b"rain" * 500]]


def test_a_blob_over_the_request_cap_is_stored_and_can_shrink_and_go(cluster, topic):
    ensure_compacted(cluster, topic)
    large = random.Random(0).randbytes(5 * PART_BYTES)
    writer = cluster.writer(topic)
    expected = {}
    for changes in ({"ring#1": large, "clock": b"1", "empty": b""}, {"ring#1": large[:10], "clock": None}):
        store = Store(cluster, "test", topic)
        store.catch_up("written")
        writer.begin()
        store.write(writer, changes)
        writer.commit()
        restored = Store(cluster, "test", topic)
        restored.catch_up("written")
        expected = {name: blob for name, blob in (expected | changes).items() if blob is not None}
        assert dict(restored) == expected


def test_state_in_a_newer_format_is_refused(cluster, topic):
    ensure_compacted(cluster, topic)
    writer = cluster.writer()
    writer.send(topic, [b"clock#0"], [b"\x02future"])
    writer.flush()
    store = Store(cluster, "test", topic)
    store.catch_up("written")
    with pytest.raises(InputError, match="format version"):
        store["clock"]


@pytest.mark.parametrize(
    ("ensure", "partitions", "policy", "complaint"),
    [
        (lambda cluster, topic: ensure_series(cluster, topic, 1), 1, "compact", "would erase"),
        (ensure_compacted, 1, "compact,delete", "would lose state"),
        (ensure_compacted, 2, "compact", "must have one"),
    ],
)
def test_an_existing_topic_with_unsafe_settings_is_refused(cluster, topic, ensure, partitions, policy, complaint):
    cluster.ensure(topic, partitions, {"cleanup.policy": policy})
    with pytest.raises(InputError, match=complaint):
        ensure(cluster, topic)


def test_the_first_member_keeps_the_lead_when_another_joins_and_hands_over_when_it_leaves(cluster, topic):
    ensure_compacted(cluster, topic)
    second = None
    try:
        with Election(cluster, topic, topic) as first:
            assert first.is_won(30)
            second = Election(cluster, topic, topic).__enter__()
            for _ in range(30):
                time.sleep(0.1)
                assert first.is_won()
                assert not second.is_won()
        assert second.is_won(30)
    finally:
        if second:
            second.__exit__()
