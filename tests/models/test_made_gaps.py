import numpy as np
import pytest

from stream_imputer.models.made_gaps import CASES, hide_like, hide_runs, hide_together

SHAPE = (20, 20_000)


@pytest.mark.parametrize(("case", "share"), [("blips", 0.10), ("outages", 0.15)])
def test_a_case_hides_its_share_and_the_same_cells_for_the_same_seed(case, share):
    hidden = CASES[case](SHAPE, np.random.default_rng(0))
    assert hidden.mean() == pytest.approx(share, abs=0.01)
    assert np.array_equal(hidden, CASES[case](SHAPE, np.random.default_rng(0)))


def test_no_run_is_shorter_than_asked():
    hidden = hide_runs(SHAPE, np.random.default_rng(0), shortest_steps=2)
    assert not (hidden[:, 1:-1] & ~hidden[:, :-2] & ~hidden[:, 2:]).any()


def test_gauges_hidden_together_go_with_their_neighbour():
    partner = (np.arange(20) ^ 1)[:, None]
    hidden = hide_together(SHAPE, np.random.default_rng(0), partner)
    assert hidden.mean() == pytest.approx(0.15, abs=0.02)
    assert np.array_equal(hidden[0::2], hidden[1::2])


def test_gaps_like_the_networks_own_keep_their_size_and_move():
    missing = np.zeros(SHAPE, bool)
    missing[3, 100:400] = True
    hidden = hide_like(missing, np.random.default_rng(0))
    assert hidden[3].sum() == hidden.sum() == 300
    assert not (hidden & missing).any()
