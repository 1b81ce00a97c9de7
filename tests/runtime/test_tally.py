import logging

from stream_imputer.runtime.tally import Tally


def test_the_first_count_is_logged_at_once_and_the_rest_at_the_end(caplog):
    with caplog.at_level(logging.INFO, "stream_imputer"), Tally("left out: {count}, such as {detail}") as tally:
        tally.add(1, "one")
        tally.add(1000, "another")
        tally.add(2)
        assert caplog.messages == ["left out: 1, such as one"]
    assert caplog.messages[1:] == ["left out: 1,002, such as another"]


def test_nothing_is_logged_when_nothing_was_counted(caplog):
    with caplog.at_level(logging.INFO, "stream_imputer"), Tally("left out: {count}") as tally:
        tally.add(0)
    assert caplog.messages == []
