import numpy as np
import pytest

from stream_imputer.domain.readings import Readings
from stream_imputer.engine.archive import InMemory
from stream_imputer.runtime import spool


@pytest.mark.parametrize("seed", range(3))
def test_spilled_readings_come_back_in_time_order_and_then_as_they_were_added(seed, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY_READINGS", 4000)
    monkeypatch.setattr(spool, "_RUN_READINGS", 3000)
    rng, count = np.random.default_rng(seed), 20_000
    stamp_ms = rng.integers(-50, 400, count) * 3_600_000
    given = Readings("ABC", rng.integers(3, size=count, dtype=np.int32), stamp_ms, np.arange(count, dtype=float))
    with spool.Spool() as spooled:
        for rows in np.array_split(np.arange(count), 17):
            spooled.add(given[rows])
        np.testing.assert_array_equal(spooled.days, InMemory(given).days)
        for first_ms, last_ms in np.sort(rng.integers(-60, 410, (20, 2))) * 3_600_000:
            found, expected = spooled.between(first_ms, last_ms), InMemory(given).between(first_ms, last_ms)
            for column in ("gauge", "stamp_ms", "value"):
                np.testing.assert_array_equal(getattr(found, column), getattr(expected, column))
