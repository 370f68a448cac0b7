"""Drawing actions with exact probabilities, within limits."""

import numpy as np
import pytest

from cesaro import ModelError
from cesaro.trials.randomization import draw_entries, within_limits

GROUP, ACTION = np.divmod(np.arange(12), 3)
SIZES = np.array([1, 2, 5, 7])


@pytest.mark.parametrize(
    "previous", [[-1] * 15, [0, 3, -1, 6, 6, 6, 7, -1, 9, 9, 10, 10, 11, -1, -1]]
)
def test_each_unit_gets_each_action_with_the_stated_probability(previous):
    rng, previous, stated = np.random.default_rng(0), np.array(previous), np.zeros((15, 3))
    probability, unit_group = rng.dirichlet([3] * 3, 4).ravel(), np.arange(4).repeat(SIZES)
    expected, draws = probability * SIZES[GROUP], []
    for _ in range(2000):
        entries, chances = draw_entries(probability, GROUP, ACTION, unit_group, previous, rng)
        draws.append(entries)
        stated[np.arange(15), ACTION[entries]] = chances
        assert (GROUP[entries] == unit_group).all()
        assert abs(np.bincount(entries, minlength=12) - expected).max() < 1
        assert (
            abs(np.bincount(ACTION[entries], minlength=3) - np.bincount(ACTION, expected)).max() < 1
        )
    assert np.eye(3)[ACTION[draws]].mean(axis=0) == pytest.approx(stated, abs=0.045)
    shares, anew = probability.reshape(4, 3)[unit_group], previous < 0
    assert stated[anew] == pytest.approx(shares[anew])
    assert stated[~anew].sum(axis=0) == pytest.approx(shares[~anew].sum(axis=0))


def test_a_unit_keeps_its_action_in_so_far_as_the_shares_allow():
    previous, rng = np.arange(2).repeat(40), np.random.default_rng(0)
    arguments = np.array([0.25, 0.75]), np.zeros(2, int), np.arange(2), 0 * previous, previous
    entries, chances = draw_entries(*arguments, rng)
    # 15 and 30 units are kept. Of the other 35, action 0 is due 5.
    table = np.diag([15, 30]) / 40 + np.outer([25, 10], [5, 30]) / 40 / 35
    assert chances == pytest.approx(table[previous, entries])
    assert abs(np.bincount(2 * previous + entries) - 40 * table.ravel()).max() < 1


@pytest.mark.parametrize("limits", [[2, np.inf, np.inf], [0, 3, np.inf], [5, 5, 5], [15, 0, 0]])
@pytest.mark.parametrize("seed", range(3))
def test_no_draw_passes_a_limit(limits, seed):
    rng, limits = np.random.default_rng(seed), np.array(limits, float)
    fitted = within_limits(rng.dirichlet([0.5] * 3, 4).ravel(), GROUP, ACTION, SIZES, limits)
    assert np.bincount(GROUP, fitted) == pytest.approx(1)
    unit_group = np.arange(4).repeat(SIZES)
    for _ in range(30):
        previous = np.where(rng.random(15) < 0.3, -1, 3 * unit_group + rng.integers(3, size=15))
        entries, _ = draw_entries(fitted, GROUP, ACTION, unit_group, previous, rng)
        assert (np.bincount(ACTION[entries], minlength=3) <= limits).all()


def test_a_limit_goes_first_to_units_that_have_no_other_action():
    arguments = np.array([1, 0.9, 0.1]), np.array([0, 1, 1]), np.array([0, 0, 1]), np.array([4, 6])
    assert within_limits(*arguments, np.array([4, np.inf])) == pytest.approx([1, 0, 1])
    with pytest.raises(ModelError, match="leave some units with no action"):
        within_limits(*arguments, np.array([3, np.inf]))
