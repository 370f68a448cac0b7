"""Drawing actions with exact probabilities, within limits."""

import numpy as np
import pytest

from cesaro import ModelError
from cesaro.trials.randomization import draw_entries, within_limits

GROUP, ACTION = np.divmod(np.arange(12), 3)
SIZES = np.array([1, 2, 5, 7])


def test_each_unit_gets_each_action_with_the_stated_probability():
    rng = np.random.default_rng(0)
    probability, unit_group = rng.dirichlet([1] * 3, 4).ravel(), np.arange(4).repeat(SIZES)
    expected, draws = probability * SIZES[GROUP], []
    for _ in range(2000):
        draws.append(entries := draw_entries(probability, GROUP, ACTION, unit_group, rng))
        assert (GROUP[entries] == unit_group).all()
        assert abs(np.bincount(entries, minlength=12) - expected).max() < 1
        assert (
            abs(np.bincount(ACTION[entries], minlength=3) - np.bincount(ACTION, expected)).max() < 1
        )
    frequency = np.eye(3)[ACTION[draws]].mean(axis=0)
    assert frequency == pytest.approx(probability.reshape(4, 3)[unit_group], abs=0.045)


@pytest.mark.parametrize("limits", [[2, np.inf, np.inf], [0, 3, np.inf], [5, 5, 5], [15, 0, 0]])
@pytest.mark.parametrize("seed", range(3))
def test_no_draw_passes_a_limit(limits, seed):
    rng, limits = np.random.default_rng(seed), np.array(limits, float)
    fitted = within_limits(rng.dirichlet([0.5] * 3, 4).ravel(), GROUP, ACTION, SIZES, limits)
    assert np.bincount(GROUP, fitted) == pytest.approx(1)
    for _ in range(30):
        entries = draw_entries(fitted, GROUP, ACTION, np.arange(4).repeat(SIZES), rng)
        assert (np.bincount(ACTION[entries], minlength=3) <= limits).all()


def test_a_limit_goes_first_to_units_that_have_no_other_action():
    arguments = np.array([1, 0.9, 0.1]), np.array([0, 1, 1]), np.array([0, 0, 1]), np.array([4, 6])
    assert within_limits(*arguments, np.array([4, np.inf])) == pytest.approx([1, 0, 1])
    with pytest.raises(ModelError, match="leave some units with no action"):
        within_limits(*arguments, np.array([3, np.inf]))
