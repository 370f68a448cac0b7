import numpy as np
import pytest
from rule_models import mm1k, mm1k_law, server
from scipy.optimize import brentq, linprog

import cesaro
from cesaro import MDP, ModelError
from cesaro.planning import InfeasibleError, NotAttainedError, constrained


def by_occupation_measures(P, R, costs, limits):
    """The textbook linear program, which is exact for an ergodic model."""
    n, m = R.shape
    balance = np.repeat(np.eye(n), m, axis=1) - P.reshape(-1, n).T
    equal = np.vstack([balance, np.ones(n * m)]), np.eye(n + 1)[n]
    return linprog(-R.ravel(), costs.reshape(len(costs), -1), limits, *equal)


@pytest.mark.parametrize("seed", range(12))
def test_against_the_textbook_program(seed):
    rng, k = np.random.default_rng(seed), 1 + seed % 3
    P, R = rng.dirichlet(np.full(8, 0.4), (8, 3)), rng.normal(size=(8, 3))
    costs, limits = rng.random((k, 8, 3)), rng.uniform(0.3, 0.5, k)
    truth, mdp = by_occupation_measures(P, R, costs, limits), MDP(P, R)
    if not truth.success:
        with pytest.raises(InfeasibleError, match="cannot be met"):
            constrained(mdp, zip(costs, limits, strict=True))
        return
    found = constrained(mdp, zip(costs, limits, strict=True))
    assert found.gain == pytest.approx(-truth.fun, abs=1e-8)
    assert found.shadow_prices == pytest.approx(-truth.ineqlin.marginals, abs=1e-6)
    assert found.costs == pytest.approx(limits - truth.slack, abs=1e-8)
    assert cesaro.evaluate(mdp, found.policy).gain == pytest.approx(found.gain)
    assert np.count_nonzero(found.policy) <= 8 + k
    as_costs = constrained(MDP(P, -R), zip(costs, limits, strict=True), minimize=True)
    assert as_costs.gain == pytest.approx(-found.gain)
    assert as_costs.shadow_prices == pytest.approx(found.shadow_prices)


def test_a_queue_admits_up_to_a_randomized_threshold():
    def law(chance):
        masses = mm1k_law(2, 3, 3) * [1, 1, 1, chance]
        return masses / masses.sum()

    chance = brentq(lambda it: law(it) @ range(4) - 0.9, 0, 1)
    found = constrained(mm1k(2, 3, 50, ["admit", "reject"]), [(lambda n, _: n, 0.9)])
    assert found.gain == pytest.approx(3 * (1 - law(chance)[0]))
    assert found.policy[:4, 0] == pytest.approx([1, 1, chance, 0])
    assert found.frame.query("state == 2")["probability"].tolist() == pytest.approx(
        [chance, 1 - chance]
    )


def test_with_durations_the_policy_is_per_decision():
    mdp = MDP.from_rules(
        0, ["long", "short"], lambda _, a: [(1, 0, *((8, 4), (1, 1))[a == "short"])]
    )
    found = constrained(mdp, [(lambda _, action: action == "long", 0.5)])
    assert (found.gain, found.shadow_prices[0]) == pytest.approx((1.5, 1))
    assert found.policy[0] == pytest.approx([0.2, 0.8])


@pytest.mark.parametrize("rate", [1e-3, 1e-12, 1e-40])
@pytest.mark.parametrize("limit", [0.25, 1e-10])
def test_slow_chains_tight_limits_and_penalties(rate, limit):
    """Running wears the machine at `rate`, and it mends at `rate`. Worn time is limited."""

    def outcomes(worn, action):
        moves = rate * (worn or action == "run")
        reward = {"run": 1, "rest": 0, "cheat": -1e30}[action] * (not worn)
        return [(moves, not worn, reward), (1 - moves, worn, reward)]

    mdp = MDP.from_rules(False, ["run", "rest", "cheat"], outcomes)
    found = constrained(mdp, [(lambda worn, _: worn, limit)])
    assert (found.gain, *found.costs) == pytest.approx((limit, limit), rel=1e-7, abs=0)
    assert found.shadow_prices == pytest.approx([1])


def rooms(start, moving_pays):
    """Staying pays 1 in room a and nothing in b. A hall leads to both."""

    def outcomes(room, to):
        yield 1, to, (room == "a") if room == to else moving_pays

    def actions(room):
        return [room] if moving_pays is None and room != "hall" else ["a", "b"]

    return MDP.from_rules(start, actions, lambda *it: [(p, s, r or 0) for p, s, r in outcomes(*it)])


IN_A = [(lambda room, _: room == "a", 0.25)]


def test_an_optimum_over_two_closed_classes():
    found = constrained(rooms("hall", None), IN_A)
    assert (found.gain, *found.policy[0]) == pytest.approx((0.25, 0.25, 0.75))
    assert constrained(rooms("a", 0.5), IN_A).gain == pytest.approx(0.25)  # Moving ties.
    with pytest.raises(NotAttainedError, match=r"no stationary policy .* 0\.25.* states a and b"):
        constrained(rooms("a", -1), IN_A)


def test_only_what_the_start_reaches_counts():
    mdp = rooms("hall", None)
    assert constrained(mdp.replace(start="b"), IN_A).gain == 0
    with pytest.raises(InfeasibleError, match=r"cost 0 below 1, and its limit is 0\.25"):
        constrained(mdp.replace(start="a"), IN_A)
    with pytest.raises(InfeasibleError, match="together"):
        constrained(mdp, [*IN_A, (lambda room, _: room == "b", 0.5)])


def test_a_limit_that_does_not_bind_has_no_price():
    mdp, _ = server()
    for constraints in [], [(lambda line, _: line.jobs, 2)]:
        found = constrained(mdp, constraints)
        assert found.gain == pytest.approx(cesaro.solve(mdp).gain[0])
        assert not found.shadow_prices.any()
    never = constrained(mdp, [(lambda line, _: not line.fast, 0)])
    assert never.gain == pytest.approx(cesaro.evaluate(mdp, lambda it: 1 - it.fast).gain[0])
    with pytest.raises(ModelError, match=r"\[\(cost, limit\)\]"):
        constrained(mdp, (len, 1))


def test_a_tie_that_a_stationary_policy_attains_is_found():
    """Every room pays the same, so the limit is best met by leaving for good."""
    moves = {"a": {"stay": "a", "leave": "b"}, "b": {"stay": "b"}}
    mdp = MDP.from_rules("a", moves.get, lambda room, action: [(1, moves[room][action], 1)])
    found = constrained(mdp, IN_A)
    assert (found.gain, *found.costs) == (1, 0)


def test_an_optimum_that_needs_a_probability_below_the_least_float():
    with pytest.raises(NotAttainedError, match=r"states 0 and 49[89]"):
        constrained(cesaro.load("riverswim:n=500"), [(lambda state, _: state, 100)])
    assert constrained(
        cesaro.load("riverswim:n=50"), [(lambda s, _: s, 10)]
    ).costs == pytest.approx(10)
