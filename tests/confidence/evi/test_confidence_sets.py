"""Inner maximizations against general optimizers, and extended value iteration."""

import itertools

import numpy as np
import pytest
from scipy import optimize, sparse, special

import cesaro
from cesaro import ConvergenceError, ModelError, confidence
from cesaro.confidence import extended_value_iteration
from cesaro.learners.ucrl.ucrl3_support_selection import MinimalBoxes, NearOptimisticBoxes

SHAPES = [confidence.l1_balls, confidence.kl_balls, confidence.boxes]


def random_case(seed, n_states, n_actions=2):
    """Counts of every size and sparsity, with values that are sometimes tied."""
    rng = np.random.default_rng(seed)
    shape = n_states, n_actions, n_states
    scale = 10 ** rng.uniform(0, 5, (n_states, n_actions, 1))
    counts = np.ceil(rng.exponential(scale, shape)) * (rng.random(shape) < rng.random(scale.shape))
    values = rng.integers(3, size=n_states) * 1.0 if seed % 2 else rng.normal(0, 5, n_states)
    return counts, values, 10 ** rng.uniform(-3, 0.5, n_states * n_actions)


def empirical(counts):
    rows = counts.reshape(-1, counts.shape[2])
    return rows / np.maximum(rows.sum(axis=1, keepdims=True), 1)


def best_in_box(values, lower, upper):
    bounds = np.column_stack([lower, upper])
    return -optimize.linprog(-values, A_eq=[np.ones(len(values))], b_eq=[1], bounds=bounds).fun


def dense_ends(sets):
    seen = sets.matrix(np.ones(len(sets.ends.lower))).toarray() > 0
    upper = np.where(seen, sets.matrix(sets.ends.upper).toarray(), sets.rows.radius[:, None])
    return seen, sets.matrix(sets.ends.lower).toarray(), upper


@pytest.mark.parametrize(("seed", "n"), [(0, 1), (1, 5), (2, 7), (4, 30)])
def test_l1_maximum_is_the_linear_programs(seed, n):
    counts, values, radius = random_case(seed, n)
    found = confidence.l1_balls(counts, 0, radius=radius).maximize(values)
    for p, most, value in zip(empirical(counts), radius, found, strict=True):
        bounds = [(0, None)] * n + [(0, chance) for chance in p]  # What is added, and taken away.
        balance = [np.repeat([1, -1], n)]
        cost = np.concatenate([-values, values])
        program = optimize.linprog(cost, [np.ones(2 * n)], [most], balance, [0], bounds)
        assert value == pytest.approx(p @ values - program.fun if p.any() else values.max())


@pytest.mark.parametrize(("seed", "n"), [(0, 1), (1, 5), (2, 7), (3, 12), (4, 30)])
def test_box_maximum_is_the_linear_programs(seed, n):
    counts, values, radius = random_case(seed, n)
    for sets in (confidence.boxes(counts, 0), confidence.boxes(counts, 0, radius=radius)):
        _, lower, upper = dense_ends(sets)
        expected = [best_in_box(values, *ends) for ends in zip(lower, upper, strict=True)]
        assert sets.maximize(values) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_kl_maximum_is_a_general_optimizers(seed):
    counts, values, radius = random_case(seed, 5)
    found = confidence.kl_balls(counts, 0, radius=radius).maximize(values)
    for p, most, value in zip(empirical(counts), radius, found, strict=True):
        constraints = [
            {"type": "eq", "fun": lambda q: q.sum() - 1},
            {"type": "ineq", "fun": lambda q, p=p, c=most: c - special.rel_entr(p, q).sum()},
        ]
        settings = {"bounds": [(1e-12, 1)] * 5, "constraints": constraints, "tol": 1e-11}
        starts = [(p + blur) / (p + blur).sum() for blur in (1e-12, 1e-4, 1e-2)]
        laws = [optimize.minimize(lambda q: -q @ values, it, **settings).x for it in starts]
        feasible = [q for q in laws if all(it["fun"](q) > -1e-8 for it in constraints)]
        assert value == pytest.approx(max(q @ values / q.sum() for q in feasible), abs=1e-6)


@pytest.mark.parametrize("chance", [1e-9, 1e-3, 0.5, 1 - 1e-9])
def test_kl_maximum_on_two_states_is_the_inversion(chance):
    counts = np.tile([1 - chance, chance], (2, 1, 1))
    for radius in (0, 1e-12, 1e-6, 0.1, 10, 1e4, np.inf):
        found = confidence.kl_balls(counts, 0, radius=radius).maximize([0, 1])
        assert found == pytest.approx(confidence.kl_upper(chance, radius), abs=1e-9)


@pytest.mark.parametrize("tolerance", [1e-4, 0.01, 0.3, 10, None])
def test_near_optimistic_supports_follow_the_papers_loop(tolerance):
    counts, values, _ = random_case(2, 14)
    counts *= np.random.default_rng(0).random(counts.shape) < 0.4
    plain = confidence.boxes(counts, 0)
    sets = (NearOptimisticBoxes if tolerance else MinimalBoxes)(plain.state_ptr)
    sets.rows, sets.extra = plain.rows, sets.extra._replace(box=plain.ends)
    sets.extra.tolerance[0] = tolerance or 0
    u = values - values.min()

    def worth(states, lower, upper):
        law = lower * states
        for state in np.argsort(-u):
            law[state] += states[state] * min(upper[state] - law[state], 1 - law.sum())
        return law @ u

    for value, support, *ends in zip(sets.maximize(u), *dense_ends(plain), strict=True):
        kappa = sets.extra.tolerance[0] * u.max() * support.sum()
        support[u.argmax()] = True
        while tolerance and not support.all():
            if worth(~support, *ends) < min(kappa, worth(support, *ends)):
                break
            support[np.where(support, -1, u).argmax()] = True
        assert value == pytest.approx(worth(support, *ends))


def test_the_optimistic_gain_is_that_of_the_mdp_of_all_corners():
    counts, _, _ = random_case(6, 4)
    reward = np.random.default_rng(0).random((4, 2))
    sets = confidence.boxes(counts, reward, radius=0.05)
    corners = []
    for lower, upper in zip(*dense_ends(sets)[1:], strict=True):
        for order in itertools.permutations(range(4)):
            corners.append(law := lower.copy())
            for state in order:
                law[state] += max(min(upper[state] - law[state], 1 - law.sum()), 0)
    best = cesaro.solve(cesaro.MDP(np.reshape(corners, (4, 48, 4)), reward.repeat(24, axis=1)))
    found = extended_value_iteration(sets, 1e-10)
    assert found.gain == pytest.approx(best.gain[0], abs=1e-9)
    assert found.values == pytest.approx(best.bias - best.bias.max(), abs=1e-7)


def cycle(n):
    return np.roll(np.eye(n), 1, axis=1)[:, None], np.eye(n, 1)


def two_traps():
    return np.eye(3)[[[1, 2], [1, 1], [2, 2]]], np.array([[0, 0], [0.2, 0.3], [0.9, 0.1]])


def river(n):
    mdp = cesaro.envs.riverswim(n)
    return mdp.transitions.toarray().reshape(n, 2, n), mdp.table(mdp.reward)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("visits", [10, 1e5, 1e10])
@pytest.mark.parametrize(
    ("model", "gain"),
    [(cycle(1), 1), (cycle(2), 0.5), (cycle(200), 0.005), (two_traps(), 0.9), (river(300), 3 / 7)],
    ids=["one state", "period 2", "period 200", "two traps", "long river"],
)
def test_hard_models_converge(shape, visits, model, gain):
    kernel, reward = model
    sets = shape(visits * kernel, reward)
    found = extended_value_iteration(sets, 1e-4)
    change = (reward + sets.maximize(found.values).reshape(reward.shape)).max(axis=1) - found.values
    assert np.ptp(change) <= 1.1e-4
    assert gain - 1e-9 <= found.upper <= gain + 200 / np.sqrt(visits) + 1e-4


@pytest.mark.parametrize("shape", SHAPES)
def test_a_large_random_model_with_a_state_never_seen(shape):
    """Its factors would be dense, and plain sweeps would take millions of steps."""
    mdp = cesaro.envs.garnet(1100, 2, branching=4)
    counts = sparse.block_diag([1e6 * mdp.transitions, [[0.0]]])
    found = extended_value_iteration(shape(counts, [*mdp.reward, 1], [*mdp.state_ptr, 2201]))
    assert found.gain == pytest.approx(1, abs=1e-6)
    assert found.sweeps < 2000


def test_different_gains_raise():
    sets = confidence.l1_balls(*two_traps(), radius=0)
    with pytest.raises(ConvergenceError, match="gain between"):
        extended_value_iteration(sets)


def test_truncation_bounds_the_span_and_lowers_the_gain():
    kernel, reward = river(6)
    sets = confidence.boxes(1e6 * kernel, reward)
    free = extended_value_iteration(sets)
    assert extended_value_iteration(sets, span=100).gain == pytest.approx(free.gain, abs=1e-6)
    cut = extended_value_iteration(sets, span=2)
    assert np.ptp(cut.values) == pytest.approx(2, abs=1e-5)
    assert 0.05 < cut.gain < free.gain - 0.1


def test_ties_go_to_the_least_visited_actions_alike():
    found = extended_value_iteration(confidence.l1_balls([[[3], [2], [1], [2]]], [[1, 1, 0, 1]]))
    assert found.policy.tolist() == [0, 0.5, 0, 0.5]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_log_brackets_a_policys_gain(shape):
    mdp = cesaro.envs.random(4, 1, seed=1)
    rng, gain, covered = np.random.default_rng(0), cesaro.solve(mdp).gain[0], 0
    for _ in range(20):
        counts = sparse.csr_array(rng.multinomial(2000, mdp.transitions.toarray()))
        high, low = (shape(counts, sign * mdp.reward, mdp.state_ptr) for sign in (1, -1))
        covered += high.contains(mdp)
        bracket = -extended_value_iteration(low).upper, extended_value_iteration(high).upper
        assert gain - 0.1 < bracket[0] <= gain <= bracket[1] < gain + 0.1
    assert covered >= 19


@pytest.mark.parametrize(
    ("shape", "distance"),
    [(confidence.l1_balls, 0.2), (confidence.kl_balls, -np.log(0.9)), (confidence.boxes, 0.1)],
)
def test_membership_is_sharp(shape, distance):
    mdp = cesaro.MDP([[[0.9, 0.1]], [[0.3, 0.7]]], [[0.5], [0.5]])
    counts = [[[10, 0]], [[0, 0]]]
    assert shape(counts, 0.5, radius=distance * 1.001).contains(mdp)
    assert not shape(counts, 0.5, radius=distance * 0.999).contains(mdp)
    assert not shape(counts, 0.49, radius=1).contains(mdp)
    assert shape(np.zeros((2, 1, 2)), 1).contains(mdp)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"counts": np.ones((2, 2))}, "counts has shape"),
        ({"counts": -np.ones((2, 1, 2))}, "counts is -1"),
        ({"counts": np.ones((2, 2)), "state_ptr": [0, 2, 2]}, "state_ptr should be"),
        ({"reward": [1, 2, 3]}, "reward has shape"),
        ({"reward": np.nan}, "reward is nan"),
        ({"radius": -1}, "radius is -1"),
        ({"delta": 1}, "delta is 1"),
        ({"delta": 0.1, "radius": 1}, "not both"),
    ],
)
def test_bad_input(changes, message):
    for shape in SHAPES:
        with pytest.raises(ModelError, match=message):
            shape(**{"counts": np.ones((2, 1, 2)), "reward": 1} | changes)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_rewards_only_scales_the_answer(shape, unit):
    kernel, reward = river(6)
    plain, scaled = (shape(1e4 * kernel, it * reward) for it in (1, unit))
    found, expected = (
        extended_value_iteration(it, size * 1e-9) for it, size in ((scaled, unit), (plain, 1))
    )
    assert found.upper / unit == pytest.approx(expected.upper, abs=1e-8)
    assert np.array_equal(found.policy, expected.policy)
    values = np.sin(np.arange(6))
    assert scaled.maximize(unit * values) / unit == pytest.approx(plain.maximize(values), abs=1e-9)
    assert scaled.contains(cesaro.MDP(kernel, unit * reward))
    assert not scaled.contains(cesaro.MDP(kernel, 1.01 * unit * reward))
    assert unit > 1 or extended_value_iteration(scaled).gain / unit == pytest.approx(
        expected.gain, abs=1e-5
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_counts_of_1e15_reach_the_precision_of_their_time(shape):
    kernel, reward = river(25)
    found = extended_value_iteration(shape(1e15 * kernel, reward), 1e-9)
    assert 3 / 7 - 1e-9 <= found.upper <= 3 / 7 + 1e-5
    assert found.sweeps < 10_000
