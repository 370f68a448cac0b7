import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import cesaro
from cesaro import ModelError
from cesaro.learners import LEARNERS, make

LIVE = [name for name in LEARNERS if not make(name).needs_model]
BANDITS = {"ucb", "kl-ucb", "thompson", "imed"}


def model_for(name):
    rng, n_actions = np.random.default_rng(1), [3] if name in BANDITS else [2, 1, 3, 2]
    P = rng.dirichlet(np.ones(len(n_actions)), sum(n_actions))
    R = rng.uniform(-3, 5, sum(n_actions))
    state_ptr = np.cumsum([0, *n_actions])
    return cesaro.MDP.from_pairs(P, R, state_ptr, noise="bernoulli", reward_range=(-3, 5))


@pytest.mark.parametrize("name", LIVE)
def test_an_agent_chooses_as_a_simulation_does(name):
    mdp = model_for(name)
    run = cesaro.simulate(mdp, name, 1500, seed=7, record=True)
    agent = cesaro.Agent(
        name, mdp.n_states, mdp.n_actions, seed=7, reward_range=(-3, 5), horizon=1500
    )
    for time, step in enumerate(zip(run.states, run.actions, run.rewards, run.states[1:])):  # noqa: B905
        assert agent.act(step[0]) == step[1]
        agent.observe(*step)
        if time == 700:
            agent = pickle.loads(pickle.dumps(agent))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ((3, 0, 0.5, 0), "state is 3"),
        ((-1, 0, 0.5, 0), "state is -1"),
        ((0.0, 0, 0.5, 0), "state is 0.0"),
        ((1, 1, 0.5, 0), "action is 1"),
        ((0, 0, 0.5, "dry"), "next state is 'dry'"),
        ((0, 0, 1.5, 0), "outside the reward_range"),
        ((0, 0, float("nan"), 0), "outside the reward_range"),
        ((0, 0, "1", 0), "should be a number"),
        ((0, 0, None, 0), "should be a number"),
    ],
)
def test_a_bad_step_leaves_the_agent_unchanged(step, message):
    agent = cesaro.Agent("uniform", 3, [2, 1, 2])
    agent.observe(0, agent.act(0), 1, 2)
    twin = copy.deepcopy(agent)
    with pytest.raises(ModelError, match=message):
        agent.observe(*step)
    assert all(map(np.array_equal, agent.statistics, twin.statistics))
    assert [agent.act(0) for _ in range(30)] == [twin.act(0) for _ in range(30)]


def test_an_overruled_agent_plans_with_what_it_was_shown():
    class Greedy(cesaro.EpisodicLearner):
        def plan(self, statistics, rng):
            return cesaro.Plan([statistics.mean_reward.argmax()], budget=5)

    agent = cesaro.Agent(Greedy(), 1, 2)
    assert agent.act(0) == 0
    for _ in range(6):
        agent.observe(0, 1, 1.0, 0)
    assert agent.act(0) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("oracle", 2, 2), "needs the true model"),
        (("uniform", 0, 2), "n_states is 0"),
        (("uniform", 2, [1, 2, 3]), "one for each state"),
        (("uniform", 2, [1, 0]), "n_actions"),
        (("uniform", 10**9, 2), "past the limit"),
    ],
)
def test_a_bad_agent_is_refused(arguments, message):
    with pytest.raises(ModelError, match=message):
        cesaro.Agent(*arguments)


def play(agent, mdp, steps, seed, offer=lambda state, rng: None):
    """Run an agent on a model, and return its states and actions."""
    rng, P, state, played = np.random.default_rng(seed), mdp.transitions.toarray().cumsum(1), 0, []
    for _ in range(steps):
        available = offer(state, rng)
        action = agent.act(state, available)
        assert available is None or action in available
        pair = mdp.state_ptr[state] + action
        after = int(P[pair, :-1].searchsorted(rng.random()))
        agent.observe(state, action, mdp.reward[pair], after)
        played.append((state, action))
        state = after
    return played


@pytest.mark.parametrize("name", [*LIVE, "psrl:alpha=0.5", "osp:policies=0 0 0 0 / 1 0 2 1"])
def test_a_loaded_agent_continues_as_the_saved_one(name, tmp_path):
    mdp = model_for(name)

    def offer(state, rng):
        count = int(mdp.n_actions[state])
        return rng.permutation(count)[: max(count - 1, 1)].tolist() if rng.random() < 0.3 else None

    agent = cesaro.Agent(name, mdp.n_states, mdp.n_actions, seed=3, reward_range=(-3, 5))
    play(agent, mdp, 150, 0, offer)
    agent.observe(0, 1, 4.0, 0)
    agent.act(0), agent.act(0, [1])
    agent.save(tmp_path / "first")
    cesaro.Agent.load(tmp_path / "first").save(tmp_path / "second")
    loaded = cesaro.Agent.load(tmp_path / "second")
    assert play(loaded, mdp, 150, 1, offer) == play(agent, mdp, 150, 1, offer)
    assert all(map(np.array_equal, loaded.statistics, agent.statistics))


def test_a_file_of_version_1_opens_whole():
    agent = cesaro.Agent.load(Path(__file__).parent / "samples" / "agent-version-1.npz")
    assert (agent.learner.name, agent.learner.delta) == ("ucrl2", 0.1)
    assert agent.learner.problem.horizon == 500
    assert agent.statistics.transition_counts.toarray().tolist() == [[1, 1], [0, 1], [1, 0]]
    assert agent.statistics.reward_sum.tolist() == [0.75, 0.125, 1]
    assert agent.act("dry", ["water"]) == "water"
    assert agent.act(("wet", 2)) == "wait"


def test_ones_own_learner_must_be_given_again(tmp_path):
    class Last(cesaro.EpisodicLearner):
        def plan(self, statistics, rng):
            return cesaro.Plan([1])

    cesaro.Agent(Last(), 1, 2).save(tmp_path / "agent")
    with pytest.raises(ModelError, match="pass it as learner="):
        cesaro.Agent.load(tmp_path / "agent")
    assert cesaro.Agent.load(tmp_path / "agent", Last()).act(0) == 1
    with pytest.raises(ModelError, match="record=False"):
        cesaro.Agent("uniform", 1, 2, record=False).save(tmp_path / "agent")


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"version": 2}, {}, "upgrade Cesaro"),
        ({"format": "cesaro-mdp"}, {}, "not 'cesaro-agent'"),
        ({"learner": "mine.py:Mine"}, {}, "would run the code"),
        ({"seed": "x"}, {}, "damaged"),
        ({"spaces": {}}, {}, "damaged"),
        ({"offers": [[5]]}, {}, "damaged"),
        ({}, {"state": np.int32([0, 2])}, "damaged"),
        ({}, {"action": np.int32([-1, 2])}, "damaged"),
        ({}, {"next_state": np.int32([0, -1])}, "damaged"),
        ({}, {"reward": np.array([0, np.nan])}, "damaged"),
        ({}, {"reward": np.zeros(1)}, "damaged"),
    ],
)
def test_a_bad_file_is_refused(header, arrays, message, tmp_path):
    path, agent = tmp_path / "agent.npz", cesaro.Agent("uniform", 2, 2)
    agent.observe(0, agent.act(0, [1]), 1, 1)
    agent.save(path)
    stored = dict(np.load(path))
    stored["header"] = json.dumps(json.loads(stored["header"].tobytes()) | header).encode()
    np.savez(path, **stored | arrays)
    with pytest.raises(ModelError, match=message):
        cesaro.Agent.load(path)


def test_labels_stand_for_numbers():
    states, actions = [10, ("wet", 1), "dry"], {10: [2, 1], ("wet", 1): ["wait"], "dry": ["a", "b"]}
    labelled = cesaro.Agent("psrl", states=states, actions=actions)
    numbered = cesaro.Agent("psrl", 3, [2, 1, 2])
    for step in range(60):
        state, after = step % 3, (step + 1) % 3
        action, label = numbered.act(state), labelled.act(states[state])
        assert label == actions[states[state]][action]
        numbered.observe(state, action, action / 2, after)
        labelled.observe(states[state], label, action / 2, states[after])
    assert labelled.act("10.0") in (1, 2)
    with pytest.raises(ModelError, match="did you mean 'dry'"):
        labelled.act("dyr")
    with pytest.raises(ModelError, match="unknown state 0"):
        labelled.act(0)
    with pytest.raises(ModelError, match="unknown action 0"):
        labelled.observe(10, 0, 0.5, 10)


@pytest.mark.parametrize("available", [[], [0, 1, 1], [True, False], [3], 1, "0"])
def test_a_bad_offer_is_refused(available):
    with pytest.raises(ModelError, match=r"available is|action is 3"):
        cesaro.Agent("uniform", 1, 3).act(0, available)


@pytest.mark.parametrize("name", ["ucrl2", "default", "psrl"])
def test_an_action_that_is_never_on_offer_does_not_hold_the_agent(name):
    """Both actions of state 0 that are on offer pay nothing. One leads to the paying state."""
    P = np.eye(2)[[[0, 0, 1], [1, 1, 0]]]
    mdp, agent = cesaro.MDP(P, [[0, 0, 0], [0, 0.6, 0]]), cesaro.Agent(name, 2, 3)
    played = play(agent, mdp, 20_000, 0, lambda state, rng: [1, 2] if state == 0 else None)
    assert played[10_000:].count((1, 1)) > 8500
    assert agent.statistics.visits.tolist() == [played.count(divmod(it, 3)) for it in range(6)]


@pytest.mark.parametrize("name", LIVE)
def test_an_agent_from_a_log_has_observed_its_rows(name):
    mdp = model_for(name)
    run = cesaro.simulate(mdp, "uniform", 300, record=True)
    agent = cesaro.Agent.from_log(name, run, like=mdp)
    by_hand = cesaro.Agent(name, mdp.n_states, mdp.n_actions, reward_range=(-3, 5))
    for step in zip(run.states[:-1], run.actions, run.rewards, run.states[1:], strict=True):
        by_hand.observe(*step)
    assert play(agent, mdp, 50, 0) == play(by_hand, mdp, 50, 0)


def test_an_agent_takes_the_labels_of_its_log():
    log = {"state": ["dry"] * 40, "action": ["wait", "sow"] * 20, "reward": [0, 9] * 20}
    log["next_state"] = log["state"]
    assert cesaro.Agent.from_log("ucb", log, reward_range=(0, 9)).act("dry") == "sow"
    actions = {"wet": ["drain"], "dry": ["sow", "wait"]}
    agent = cesaro.Agent.from_log("uniform", log, actions=actions, reward_range=(0, 9))
    assert agent.statistics.reward_sum.tolist() == [0, 20, 0]
    with pytest.raises(ModelError, match="pass reward_range"):
        cesaro.Agent.from_log("ucb", log)
