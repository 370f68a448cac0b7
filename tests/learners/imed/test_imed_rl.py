import numpy as np
import pytest
from scipy import optimize

import cesaro
from cesaro import MDP, Agent, envs
from cesaro.learners.imed.imed_rl_skeleton import bias_of, solve_exactly


def dense_model(counts, sums):
    """The empirical model with its pseudo-observations, and the skeleton."""
    visits = counts.sum(axis=2)
    P = (counts + 1 / len(counts)) / (visits[..., None] + 1)
    skeleton = visits >= np.log(np.maximum(visits.max(axis=1, keepdims=True), 1)) ** 2
    return P, (sums + 0.5) / (visits + 1), skeleton


def dense_bias(P, R, skeleton):
    bias = np.zeros(len(P))
    while np.ptp(change := np.where(skeleton, R + P @ bias, -np.inf).max(axis=1) - bias) > 1e-10:
        bias += change / 2
    return bias - bias.min()


def dense_index(moves, rewards, bias, best, released):
    visits, top = len(rewards), 1 + bias.max()
    excess = np.add.outer([0.5, *rewards], bias) - best
    shift, reach = (top, top / (top - best) - 0.01) if released else (1, 1 / (top - best) - 1e-12)

    def loss(x):
        return -(np.log(shift - x * excess) @ moves).mean()

    found = optimize.minimize_scalar(loss, bounds=(0, reach), options={"xatol": 1e-10})
    return -visits * found.fun + np.log(visits)


@pytest.mark.parametrize("index", ["paper", "released"])
@pytest.mark.parametrize("mdp", [envs.random(3, 3, seed=2), envs.riverswim(4, "coded")], ids=repr)
def test_each_action_has_the_least_index_of_a_dense_transcription(mdp, index):
    run = cesaro.simulate(mdp, f"imed-rl:index={index},precision=1e-8", 250, record=True)
    n, width = mdp.n_states, mdp.n_actions[0]
    counts, sums = np.zeros((n, width, n)), np.zeros((n, width))
    paid = [[[] for _ in range(width)] for _ in range(n)]
    for s, a, reward, following in zip(
        run.states, run.actions, run.rewards, run.states[1:], strict=False
    ):
        if not all(paid[s]):
            assert not paid[s][a]
        else:
            P, R, skeleton = dense_model(counts, sums)
            bias = dense_bias(P, R, skeleton)
            q = R[s] + P[s] @ bias
            indices = [
                dense_index(P[s, b], paid[s][b], bias, q.max(), index == "released")
                if q[b] < q.max() - 1e-12
                else np.log(len(paid[s][b]))
                for b in range(width)
            ]
            assert indices[a] <= min(indices) + 1e-5
        counts[s, a, following] += 1
        sums[s, a] += reward
        paid[s][a].append(reward)


def test_policy_iteration_finds_the_skeletons_bias():
    mdp = envs.riverswim(5)
    run, agent = cesaro.simulate(mdp, "psrl", 400, record=True), Agent("imed-rl", 5, 2)
    for step in zip(run.states, run.actions, run.rewards, run.states[1:], strict=False):
        agent.observe(*step)
    statistics, skeleton = agent._driver.statistics, agent._driver.memory.skeleton
    solve_exactly(skeleton, statistics, 1e-10)
    counts = statistics.transition_counts.toarray().reshape(5, 2, 5)
    P, R, member = dense_model(counts, statistics.reward_sum.reshape(5, 2))
    assert not member.all()
    assert skeleton.iterate.bias == pytest.approx(dense_bias(P, R, member), abs=1e-7)


def test_a_model_too_slow_for_value_iteration_is_still_solved():
    agent = Agent("imed-rl", 2, 2)
    for state, action in np.ndindex(2, 2):
        agent.observe(state, action, float(state), state)
    for sums in (
        agent._driver.statistics.visits,
        agent._driver.statistics.slot_count,
        agent._driver.statistics.reward_sum,
    ):
        sums *= 1e9
    agent.observe(0, 1, 0.0, 1)
    agent.observe(1, 1, 1.0, 1)
    agent.act(0)
    assert agent._driver.n_plans == 1
    assert agent._driver.memory.skeleton.iterate.bias[1] == pytest.approx(5e8, rel=1e-3)


CYCLE = MDP(np.roll(np.eye(40), 1, axis=1)[:, None].repeat(2, 1), np.eye(40, 2) * [1, 0.5])


@pytest.mark.parametrize(
    "mdp",
    [CYCLE, envs.trap(), envs.lock(6), envs.three_state(), envs.random(noise="beta")],
    ids=repr,
)
def test_it_learns_on_awkward_models(mdp):
    run = cesaro.simulate(mdp, "imed-rl", 40_000, checkpoints=[20_000])
    blind = cesaro.simulate(mdp, "uniform", 40_000)
    assert mdp.name == "trap" or np.diff(run.pseudo_regret) < 0.2 * blind.pseudo_regret[-1]


@pytest.mark.parametrize("seed", range(10))
def test_policy_iteration_ends_on_nearly_multichain_models_with_ties(seed):
    rng, agent = np.random.default_rng(seed), Agent("imed-rl", 30, 3)
    for state, action in np.ndindex(30, 3):
        following = int(np.clip(state + rng.integers(-1, 2), 0, 29))
        agent.observe(state, action, float(rng.integers(2)), following)
    statistics, skeleton = agent._driver.statistics, agent._driver.memory.skeleton
    for sums in (statistics.visits, statistics.slot_count, statistics.reward_sum):
        sums *= 1e10
    solve_exactly(skeleton, statistics, 1e-9)
    counts = statistics.transition_counts.toarray().reshape(30, 3, 30)
    P, R, _ = dense_model(counts, statistics.reward_sum.reshape(30, 3))
    residual = (R + P @ skeleton.iterate.bias).max(axis=1) - skeleton.iterate.bias
    assert np.ptp(residual) < 2e-9 + 2e-13 * skeleton.iterate.bias.max()


@pytest.mark.parametrize("mdp", [envs.garnet(330, 2), envs.grid(size=18)], ids=repr)
def test_the_bias_of_a_large_model_meets_the_precision(mdp):
    """From few states reached, which are lumped, to many, which are updated locally."""
    run = cesaro.simulate(mdp, "imed-rl", 6000, record=True)
    n, width = mdp.n_states, mdp.n_actions[0]
    agent, spans = Agent("imed-rl", n, width), []
    for time, step in enumerate(
        zip(run.states, run.actions, run.rewards, run.states[1:], strict=False)
    ):
        agent.act(step[0])
        statistics, skeleton = agent.statistics, agent._driver.memory.skeleton
        if time % 151 == 0 and statistics.visits.reshape(n, width)[step[0]].all():
            counts = statistics.transition_counts.toarray().reshape(n, width, n)
            P, R, member = dense_model(counts, statistics.reward_sum.reshape(n, width))
            bias = np.array([bias_of(skeleton, state) for state in range(n)])
            spans.append(np.ptp(np.where(member, R + P @ bias, -np.inf).max(axis=1) - bias))
        agent.observe(*step)
    assert skeleton.listed.sum() > 280
    assert len(spans) > 10
    assert max(spans) <= 1e-3 + 1e-12
