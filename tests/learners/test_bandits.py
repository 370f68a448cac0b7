import numpy as np
import pytest
from scipy import optimize, special, stats

import cesaro
from cesaro import Agent, ModelError, bounds, envs
from cesaro.learners.choosing import highest
from cesaro.learners.imed.reward_histogram import ATOMS, add_reward, empty_histograms

NAMES = ["ucb", "kl-ucb", "thompson", "imed"]


def kl(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def kl_bound(mean, radius):
    if kl(mean, 1 - 1e-15) <= radius:
        return 1.0
    return optimize.brentq(lambda q: kl(mean, q) - radius, mean, 1 - 1e-15)


def level(n):
    return np.log(n.sum()) + 3 * np.log(np.log(n.sum()))


INDICES = {
    ("ucb", None): lambda m, n: m + np.sqrt(2 * np.log(n.sum()) / n),
    ("ucb", 3): lambda m, n: m + 3 * np.sqrt(8 * np.log(n.sum()) / n),
    ("kl-ucb", None): lambda m, n: np.vectorize(kl_bound)(m, np.log(n.sum()) / n),
    ("kl-ucb:c=3", 3): lambda m, n: m + 3 * np.sqrt(2 * level(n) / n),
    ("imed", None): lambda m, n: -n * kl(m, m.max()) - np.log(n),
    ("imed", 3): lambda m, n: -n * (m.max() - m) ** 2 / 18 - np.log(n),
}


@pytest.mark.parametrize(("name", "deviation"), INDICES)
def test_each_arm_played_has_the_best_index(name, deviation):
    mdp = envs.bandit([0.3, 0.6, 0.5, 0.1])
    if deviation:
        mdp = envs.bandit([-4, 1, 2, 0], noise="gaussian", deviation=deviation)
    run = cesaro.simulate(mdp, name, 300, record=True)
    assert sorted(run.actions[:4]) == [0, 1, 2, 3]
    for time in range(4, 300):
        visits = np.bincount(run.actions[:time])
        index = INDICES[name, deviation](
            np.bincount(run.actions[:time], run.rewards[:time]) / visits, visits
        )
        assert index[run.actions[time]] >= index.max() - 1e-9


def test_imed_uses_the_whole_law_of_rewards():
    means = np.array([0.3, 0.6, 0.5])
    visits = cesaro.simulate(envs.bandit(means, noise="exact"), "imed", 10**4).visits[0]
    index = visits * np.log((1 - means) / 0.4) + np.log(visits)
    assert index == pytest.approx(np.log(10**4), abs=0.7)


def test_thompson_plays_an_arm_with_its_chance_of_being_best():
    agent = Agent("thompson", 1, 2, reward_range=(10, 20))
    for arm, reward in [(0, 20), (0, 20), (1, 10), (1, 15)]:
        agent.observe(0, arm, reward, 0)
    chance = stats.beta(1.5, 2.5).expect(stats.beta(3, 1).cdf)
    assert stats.binomtest(sum(agent.act(0) for _ in range(4000)), 4000, chance).pvalue > 1e-3


@pytest.mark.parametrize("name", NAMES[1:])
@pytest.mark.parametrize("noise", [{}, {"noise": "gaussian", "deviation": 0.4}])
def test_regret_is_of_the_size_of_lai_and_robbins_bound(name, noise):
    mdp = envs.bandit([0.2, 0.4, 0.7], **noise)
    regret = np.mean([cesaro.simulate(mdp, name, 10**5, k).pseudo_regret[-1] for k in range(20)])
    assert 0.5 < regret / bounds.lai_robbins(mdp).curve(10**5) < 1.5


@pytest.mark.parametrize("name", NAMES)
def test_several_states_are_refused(name):
    with pytest.raises(ModelError, match="for bandits, which have one state"):
        cesaro.simulate(envs.riverswim(), name, 10)


def test_ties_are_drawn_uniformly():
    scores, rng = np.array([9.0, 2, 1, 2, 2, 9]), np.random.default_rng(0)
    counts = np.bincount([highest(scores, 1, 5, rng) for _ in range(900)], minlength=6)
    assert counts == pytest.approx([0, 300, 0, 300, 300, 0], rel=0.15)


def test_continuous_rewards_keep_their_mass_and_mean_in_a_few_atoms():
    laws, rewards = empty_histograms(2), [*np.random.default_rng(0).beta(2, 5, 2000), 0.0, 1.0]
    for reward in rewards:
        add_reward(laws, 0, reward)
    assert laws.sizes.tolist() == [ATOMS, 0]
    assert laws.weights.sum() == pytest.approx(len(rewards))
    assert laws.weights @ laws.values == pytest.approx(sum(rewards))
    variance = np.cov(laws.values, aweights=laws.weights, bias=True)
    assert np.var(rewards) < variance < 1.5 * np.var(rewards)
