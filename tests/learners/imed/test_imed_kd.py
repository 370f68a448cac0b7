import itertools

import numpy as np
import pytest

import cesaro
from cesaro import MDP, Agent, ModelError, envs
from cesaro.chains import stationary_laws
from cesaro.learners.imed import imed_kd
from cesaro.learners.imed.imed_kd_candidates import KnownDynamics


def cores(mdp, policy, eta):
    """Each closed class's frequent pairs, with their weights."""
    for law in stationary_laws(mdp, policy):
        states = np.flatnonzero(law > eta)
        yield dict(
            zip(
                mdp.state_ptr[states] + policy[states], law[states] / law[states].sum(), strict=True
            )
        )


def neighbours(mdp, policy):
    for state, action in zip(mdp.pair_state, mdp.actions, strict=True):
        yield np.where(np.arange(mdp.n_states) == state, action, policy)


@pytest.mark.parametrize("seed", range(5))
def test_the_candidates_are_the_neighbours_closed_classes(seed):
    rng = np.random.default_rng(seed)
    mdp = envs.random(6, 3, seed, "communicating", branching=2 - seed % 2)
    known, policy = KnownDynamics(mdp, np.ones(18, bool), 0.041, rng), rng.integers(3, size=6)
    own = np.argsort(known.pairs)[mdp.state_ptr[:-1] + policy]
    pool = known.variants(own[None], np.zeros(18, np.int64), np.arange(18))

    def plain(core):
        return frozenset((int(pair), round(weight, 9)) for pair, weight in core)

    found = {
        plain(zip(known.pairs[pool.pairs[low:high]], pool.weights[low:high], strict=True))
        for low, high in itertools.pairwise(pool.pointer)
    }
    assert found == {
        plain(core.items())
        for other in neighbours(mdp, policy)
        for core in cores(mdp, other, 0.041)
    }
    assert len(known.class_pairs(own)) == len(stationary_laws(mdp, policy))


def test_each_episode_plays_the_candidate_of_least_index_until_its_core_is_covered():
    mdp = envs.random(3, 2, seed=3)
    run = cesaro.simulate(mdp, "imed-kd:returns=false,eta=1e-4", 1200, record=True)
    pairs = (2 * run.states[:-1] + run.actions).tolist()
    time, n_episodes = max(map(pairs.index, range(6))) + 1, 0

    def end(start, core):
        """When an episode on this core would end, or None if the run leaves it before."""
        for stop in range(start + 1, len(pairs) + 1):
            if pairs[stop - 1] not in core:
                return None
            if set(pairs[start:stop]) == set(core) and pairs[stop - 1] == max(core, key=core.get):
                return stop
        return len(pairs)

    def explains(time):
        nonlocal n_episodes
        if time == len(pairs):
            return True
        visits = np.bincount(pairs[:time])
        means = np.bincount(pairs[:time], run.rewards[:time]) / visits
        best = cesaro.solve(mdp.replace(reward=means))
        pool = [next(cores(mdp, other, 1e-4)) for other in neighbours(mdp, best.policy)]
        fewest = np.array([visits[list(core)].min() for core in pool])
        gains = np.array([means[list(core)] @ list(core.values()) for core in pool])
        index = 2 * fewest * (best.gain[0] - gains) ** 2 + np.log(fewest)
        n_episodes += 1
        ends = {end(time, pool[it]) for it in np.flatnonzero(index < index.min() + 1e-9)}
        return any(map(explains, ends - {None}))

    assert any(map(explains, range(time, time + 30)))  # The first sweep ends about then.
    assert n_episodes > 30


@pytest.mark.parametrize(
    "mdp",
    [
        envs.riverswim(right_reward=0.3, noise="bernoulli"),
        envs.lock(5),
        envs.three_state(0.1),
        envs.bandit([-3, 0, 2], noise="gaussian"),
    ],
    ids=repr,
)
def test_regret_flattens(mdp):
    for seed in range(4):
        run = cesaro.simulate(mdp, "imed-kd", 10**6, seed, checkpoints=[500_000])
        assert np.diff(run.pseudo_regret) < 1e-3 * 500_000 * np.ptp(mdp.reward_range)


def test_the_returning_policies_undo_an_unlucky_draw():
    mdp = envs.riverswim(right_reward=0.3, noise="bernoulli")
    stuck = [
        sum(cesaro.simulate(mdp, name, 10**5, seed).pseudo_regret[-1] > 8000 for seed in range(40))
        for name in ("imed-kd", "imed-kd:returns=false")
    ]
    assert stuck[0] == 0 < stuck[1]


def test_it_leaves_transient_states_and_ignores_unreachable_ones():
    moves = np.eye(4)[[[1, 2], [1, 2], [1, 2], [3, 3]]]
    run = cesaro.simulate(MDP(moves, [[0, 0], [0, 0], [0, 0.9], [1, 1]]), "imed-kd", 10**4)
    assert run.pseudo_regret[-1] < 50


def test_it_needs_a_simulation_and_a_model_of_modest_size(monkeypatch):
    with pytest.raises(ModelError, match="needs the true model"):
        Agent("imed-kd", 2, 2)
    monkeypatch.setattr(imed_kd, "MAX_SIZE", 71)
    with pytest.raises(ModelError, match="states times pairs"):
        cesaro.simulate(envs.riverswim(), "imed-kd", 10)
