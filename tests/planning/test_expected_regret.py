import numpy as np
import pytest
from hardness_models import small_model

from cesaro import MDP, ModelError, envs, evaluate
from cesaro.planning import bias_optimal, expected_regret


def value_of(mdp, tables):
    """The lecture's V_{T, pi} and the law that follows, as a product of matrices."""
    P, law, total = mdp.transitions.toarray(), mdp.start, 0.0
    for table in tables:
        flow = law[mdp.pair_state] * table[mdp.pair_state, mdp.actions]
        total, law = total + flow @ mdp.reward, flow @ P
    return total, law


def random_table(mdp, rng):
    table = mdp.table(rng.random(mdp.n_pairs), 0.0)
    return table / table.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("minimize", [False, True])
def test_the_regret_and_its_decomposition_on_any_model(minimize):
    losses = 0
    for seed in range(40):
        rng, mdp = np.random.default_rng(seed), small_model(seed)
        mdp = mdp.replace(start=rng.dirichlet(np.ones(mdp.n_states)))
        tables, lengths = [random_table(mdp, rng) for _ in range(3)], rng.choice([0, 1, 7, 150], 3)
        found = expected_regret(mdp, tables, lengths, minimize=minimize)
        best = bias_optimal(mdp, minimize=minimize)
        value, _ = value_of(mdp, np.repeat(tables, lengths, axis=0))
        optimal, _ = value_of(mdp, [np.eye(3)[best.policy]] * lengths.sum())
        regret = value - optimal if minimize else optimal - value
        assert (found.value, found.optimal_value) == pytest.approx((value, optimal), abs=1e-9)
        assert found.regret == pytest.approx(regret, abs=1e-9)
        assert found.pseudo_regret + found.remainder == pytest.approx(regret, abs=1e-9)
        assert abs(found.remainder) <= np.ptp(best.bias) + 1e-12
        assert found.visits.sum() == pytest.approx(found.horizon) == lengths.sum()
        losses += found.gain_lost > 0.01
    assert losses


def test_a_trap_costs_regret_at_every_later_step():
    P = np.zeros((2, 2, 2))
    P[0, 0, 0] = P[0, 1, 1] = P[1, :, 1] = 1
    found = expected_regret(MDP(P, [[1, 0], [0, 0]]), [[1, 0]], 1000)
    assert (found.regret, found.gain_lost) == pytest.approx((1000, 999))


def test_the_losses_of_pairs_count_the_gain_that_was_given_up():
    P = np.zeros((2, 2, 2))
    P[0, 0, 0] = P[0, 1, 1] = P[1, :, 1] = 1
    best = bias_optimal(MDP(P, [[1, 0], [0.25, 0]]))
    assert best.pair_losses(0).tolist() == [0, 1, 0.75, 1]
    assert best.pair_losses(1).tolist() == [-0.75, 0.25, 0, 0.25]
    assert best.pair_losses(np.array([0.5, 0.5])).tolist() == [-0.375, 0.625, 0.375, 0.625]


def test_a_short_mistake_keeps_its_cost_over_a_trillion_steps():
    river, left, right = envs.riverswim(6), [0] * 6, [1] * 6
    found = expected_regret(river, [left, right], [10, "1e12"])
    assert found.regret == pytest.approx(10 * (evaluate(river, right).gain[0] - 0.05), rel=1e-9)


@pytest.mark.parametrize(
    ("policies", "lengths", "message"),
    [
        ([1] * 6, 1, r"for one, write \[policy\]"),
        ([[1] * 6], [1, 2], "1 policies, but 2 lengths"),
        ([[1] * 6], -1, "lengths is -1"),
        ([[2] * 6], 1, "state 0 has no action 2"),
    ],
)
def test_refusals(policies, lengths, message):
    with pytest.raises(ModelError, match=message):
        expected_regret(envs.riverswim(6), policies, lengths)
