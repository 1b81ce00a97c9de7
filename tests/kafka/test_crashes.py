"""Real worker processes, killed and frozen."""

import pytest

from stream_imputer.domain.settings import Settings
from stream_imputer.engine.imputer import Imputer
from tests.kafka.broker import CRASH_SAFE_VERSION, temporary_broker
from tests.kafka.chaos import Chaos
from tests.kafka.harness import QUICK_FAILOVER, Tail, compare, filled


@pytest.fixture
def crash_safe_broker(broker):
    """It asks for `broker`, which skips the test on a machine that can run none."""
    with temporary_broker(version=CRASH_SAFE_VERSION) as own:
        yield own


def test_kills_a_broker_restart_and_a_frozen_worker_lose_and_repeat_nothing(
    crash_safe_broker, client, model, model_folder, topic, patchy
):
    expected = filled(Imputer(model, Settings()), patchy, only_complete=True)
    with Chaos(crash_safe_broker, client, model_folder, topic) as chaos:
        worker = chaos.disturb(patchy, kills=2, restarts=1, freezes=1)
        faults = [chaos.audit(each, expected, model.network.tip_mm)[1] for each in (chaos.output, chaos.live)]
        assert worker.stop() == 0
        assert "Traceback" not in worker.log
    assert faults == [{}, {}]


def test_a_standby_takes_over_from_a_killed_worker(broker, client, model, model_folder, topic, patchy):
    imputer = Imputer(model, Settings())
    expected = filled(imputer, patchy, only_complete=True)
    with Chaos(broker, client, model_folder, topic) as chaos:
        chaos.fail_over(imputer, patchy, *QUICK_FAILOVER)
        messages = Tail(broker.address, chaos.output).wait_for(len(expected))
    assert compare(messages, expected) == {}
