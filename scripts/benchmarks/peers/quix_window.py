"""Quix Streams keeping a 21-step window per station, exactly once. Usage: BROKERS INPUT OUTPUT COUNT.

Given a broker address, it does not contact Quix Cloud.
"""

import sys
import tempfile

from quixstreams import Application

brokers, source, target, count = sys.argv[1:]
config = {"enable.metrics.push": False}


def slide(reading, state):
    state.set("window", [*state.get("window", [])[-20:], reading["rain_mm"]])
    return reading


with tempfile.TemporaryDirectory() as state_dir:
    app = Application(
        broker_address=brokers,
        consumer_group=target,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        state_dir=state_dir,
        consumer_extra_config=config,
        producer_extra_config=config,
        loglevel="WARNING",
    )
    app.dataframe(app.topic(source)).apply(slide, stateful=True).to_topic(app.topic(target))
    app.run(count=int(count), collect=False)
