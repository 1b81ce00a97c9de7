"""Consume, decode, encode and produce, exactly once, with no other work. Usage: CLIENT BROKERS INPUT OUTPUT COUNT.

Both clients are tuned as the daemon tunes them, and commit every 100,000 messages.
"""

import sys

import msgspec

client, brokers, source, target, count = sys.argv[1:]
PARTITIONS = 6
PER_TRANSACTION = 100_000


class Reading(msgspec.Struct, gc=False):
    station: str
    time: str
    rain_mm: float | None


decode, encode = msgspec.json.Decoder(Reading).decode, msgspec.json.Encoder().encode


def confluent_kafka_loop(left):
    from confluent_kafka import Consumer, Producer, TopicPartition

    common = {"bootstrap.servers": brokers}
    tuning = {"queued.min.messages": 20_000, "max.partition.fetch.bytes": 2**17, "fetch.queue.backoff.ms": 5}
    consumer = Consumer(common | tuning | {"group.id": target, "enable.auto.commit": False})
    consumer.assign([TopicPartition(source, partition, 0) for partition in range(PARTITIONS)])
    tuning = {"compression.type": "lz4", "linger.ms": 5, "queue.buffering.max.messages": 0}
    producer = Producer(common | tuning | {"transactional.id": target, "delivery.report.only.error": True})
    producer.init_transactions(30)
    while left:
        producer.begin_transaction()
        goal = max(left - PER_TRANSACTION, 0)
        while left > goal:
            messages = consumer.consume(min(left, 5_000), 0.1)
            for message in messages:
                producer.produce(target, encode(decode(message.value())), message.key())
            producer.poll(0)
            left -= len(messages)
        positions = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata(), 30)
        producer.commit_transaction(30)
    consumer.close()


def kafka_python_loop(left):
    from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition

    common = {"bootstrap_servers": brokers, "metrics_enabled": False}
    consumer = KafkaConsumer(**common, isolation_level="read_committed", auto_offset_reset="earliest")
    consumer.assign([TopicPartition(source, partition) for partition in range(PARTITIONS)])
    tuning = {"compression_type": "lz4", "batch_size": 500_000, "linger_ms": 1000}
    producer = KafkaProducer(**common, **tuning, transactional_id=target)
    producer.init_transactions()
    while left:
        producer.begin_transaction()
        goal = max(left - PER_TRANSACTION, 0)
        while left > goal:
            for messages in consumer.poll(100, 5_000).values():
                for message in messages:
                    producer.send(target, encode(decode(message.value)), message.key)
                left -= len(messages)
        positions = {place: OffsetAndMetadata(consumer.position(place)) for place in consumer.assignment()}
        producer.send_offsets_to_transaction(positions, target)
        producer.commit_transaction()
    consumer.close()
    producer.close()


{"confluent-kafka": confluent_kafka_loop, "kafka-python": kafka_python_loop}[client](int(count))
