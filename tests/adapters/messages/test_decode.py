import json

import numpy as np
import pytest

from stream_imputer.adapters.messages.decode import Decoder
from stream_imputer.domain.errors import InputError
from stream_imputer.domain.limits import MAX_ID_LENGTH, MAX_MESSAGE_BYTES
from stream_imputer.domain.settings import Layout, Settings, Telemetry

STAMP_MS = 1772359800000


def message(**fields):
    return json.dumps({"station": "S24", "time": "2026-03-01T10:10:00Z", "rain_mm": 0.4} | fields).encode()


def decode(*values, **settings):
    return Decoder(Settings(**settings)).decode(values, "rain", 3, 100 + np.arange(len(values)))


def rows(batch):
    readings = batch.readings
    stations = [readings.names[gauge] for gauge in readings.gauge]
    values = [None if np.isnan(value) else value for value in readings.value]
    return list(zip(stations, readings.stamp_ms.tolist(), values, strict=True))


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-01T10:10:00Z",
        "2026-03-01 18:10+08:00",
        "2026-03-01t10:10:00.000z",
        "20260301T071000-0300",
        1772359800,
        1772359800.0,
        "1772359800",
        1772359800000,
        1772359800000000,
        1772359800000000000,
    ],
)
def test_iso_and_epoch_times_give_the_same_stamp(time):
    assert rows(decode(message(time=time, extra={"ignored": [1]}))) == [("S24", STAMP_MS, 0.4)]


@pytest.mark.parametrize(("given", "value"), [(None, None), ("NAN", None), ("", None), ("0.4", 0.4), (2, 2.0)])
def test_values_may_be_null_or_numbers_in_text(given, value):
    assert rows(decode(message(rain_mm=given))) == [("S24", STAMP_MS, value)]


def test_ids_stay_text_and_a_number_is_its_digits():
    batch = decode(message(station="023000"), message(station="23000"), message(station=23000))
    assert [row[0] for row in rows(batch)] == ["023000", "23000", "23000"]
    assert batch.readings.names == ["023000", "23000"]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (None, "undecodable"),
        (b"", "undecodable"),
        (b"{not json", "undecodable"),
        (b'{"station": "\xff", "time": 1, "rain_mm": 0}', "undecodable"),
        (b'{"deep": ' + b"[" * 30_000, "undecodable"),
        (message() + message(), "undecodable"),
        (b"[1, 2]", "bad_field"),
        (b'{"station": "S24", "time": 1772359800}', "bad_field"),
        (message(station=""), "bad_field"),
        (message(station="x" * (MAX_ID_LENGTH + 1)), "bad_field"),
        (message(station=10**MAX_ID_LENGTH), "bad_field"),
        (message(rain_mm=True), "bad_field"),
        (message(rain_mm="wet"), "bad_value"),
        (message(rain_mm="inf"), "bad_value"),
        (message(time="yesterday"), "bad_time"),
        (message(time=1e30), "bad_time"),
        (message(time="0001-01-01T00:00:00+14:00"), "bad_time"),
        (message(time="2026-03-01T10:10:00"), "no_timezone"),
        (message(padding="x" * MAX_MESSAGE_BYTES), "too_large"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_message_is_dead_lettered_and_its_neighbours_keep_their_places(bad, reason):
    batch = decode(message(station="A"), bad, bad, message(station="B"))
    assert rows(batch) == [("A", STAMP_MS, 0.4), ("B", STAMP_MS, 0.4)]
    assert [(letter.reason, letter.value, letter.offset) for letter in batch.unreadable] == [
        (reason, bad or b"", 101),
        (reason, bad or b"", 102),
    ]
    refused = batch.refuse(1, "too_old")
    assert (refused.value, refused.topic, refused.partition, refused.offset) == (message(station="B"), "rain", 3, 103)


def test_a_message_with_two_faults_is_counted_once():
    batch = decode(b"?", message(time="never", rain_mm="wet"), message())
    assert (len(batch.readings), len(batch.unreadable)) == (1, 2)


def test_nested_fields_are_found_by_dotted_names():
    layout = Layout("device.id", "received at", "device.payload.rain")
    nested = {"received at": 1772359800, "device": {"id": "S24", "payload": {"rain": 0.4}}}
    batch = decode(json.dumps(nested).encode(), message(), layout=layout)
    assert rows(batch) == [("S24", STAMP_MS, 0.4)]
    assert "device" in batch.unreadable[0].detail


def test_fields_that_overlap_are_refused():
    with pytest.raises(InputError, match="overlap"):
        Decoder(Settings(layout=Layout("device", None, "device.rain")))


def test_a_time_with_no_offset_is_read_in_its_own_gauges_zone():
    zones = {"telemetry": Telemetry(timezone="Asia/Singapore"), "gauges": {"RIO": Telemetry(timezone="-03:00")}}
    batch = decode(message(time="2026-03-01T18:10"), message(station="RIO", time="2026-03-01T07:10"), **zones)
    assert [row[1] for row in rows(batch)] == [STAMP_MS, STAMP_MS]


@pytest.mark.parametrize("time", ["2026-10-25T02:10", "2026-03-29T02:10"])
def test_a_local_time_that_clocks_repeat_or_skip_is_dead_lettered(time):
    batch = decode(message(time=time), telemetry=Telemetry(timezone="Europe/Rome"))
    assert [letter.reason for letter in batch.unreadable] == ["ambiguous_time"]


def test_both_hours_of_the_night_that_clocks_go_back_are_kept_when_they_have_offsets():
    batch = decode(message(time="2026-10-25T02:10+02:00"), message(time="2026-10-25T02:10+01:00"))
    assert np.diff(batch.readings.stamp_ms).tolist() == [3_600_000]
