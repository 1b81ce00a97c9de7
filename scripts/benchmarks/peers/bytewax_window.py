"""Bytewax keeping a 21-step window per station, and nothing more. Usage: BROKERS INPUT OUTPUT COUNT.

Its Kafka sink has no transactions and recovery is left off, both of which favour it. No tracer is set up.
"""

import sys

import bytewax.operators as op
import msgspec
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.testing import run_main

brokers, source, target, _count = sys.argv[1:]
config = {"enable.metrics.push": "false"}


def slide(window, reading):
    window = window or []
    window.append(reading["rain_mm"])
    del window[:-21]
    return window, reading


flow = Dataflow("window")
messages = op.input("in", flow, KafkaSource([brokers], [source], tail=False, add_config=config))
readings = op.map("decode", messages, lambda message: msgspec.json.decode(message.value))
windows = op.stateful_map("slide", op.key_on("key", readings, lambda reading: reading["station"]), slide)
encoded = op.map("encode", windows, lambda pair: KafkaSinkMessage(pair[0], msgspec.json.encode(pair[1])))
op.output("out", encoded, KafkaSink([brokers], target, add_config=config))
run_main(flow)
