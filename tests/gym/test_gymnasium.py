import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import cesaro
from cesaro import ModelError, envs
from cesaro.gym import Environment, play, to_mdp


class Corridor(gymnasium.Env):
    """Walks 5, 6, 7, 8 whatever the action, and terminates on reaching 8."""

    observation_space, action_space = spaces.Discrete(4, start=5), spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        self.place = 5
        return self.place, {}

    def step(self, action):
        assert action in self.action_space
        self.place += 1
        return self.place, float(self.place == 8), self.place == 8, False, {}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("gym:Taxi-v4", 0.6067329763),
        ("gym:CliffWalking-v1", -1),
        ("gym:CliffWalking-v1:goal_reward=10", -3 / 13),
        ("gym:FrozenLake-v1:is_slippery=False", 1 / 6),
        ("gym:FrozenLake-v1:is_slippery=false,desc=SF/HG", 1 / 2),
    ],
)
def test_gains_of_tables(spec, expected):
    mdp = cesaro.load(spec)
    assert cesaro.solve(mdp).gain @ mdp.start == pytest.approx(expected, abs=1e-9)


def test_a_table_matches_what_stepping_shows():
    env = gymnasium.make("FrozenLake-v1", desc=["SFS", "HFG"], max_episode_steps=-1)
    mdp, log = to_mdp(env), play(env, "uniform", 20_000, record=True).log
    counts = np.zeros((24, 6))
    np.add.at(counts, (4 * log["state"] + log["action"], log["next_state"]), 1)
    expected = counts.sum(axis=1, keepdims=True) * mdp.transitions.toarray()
    assert (abs(counts - expected) <= 4 * np.sqrt(expected)).all()
    mean = counts.sum(axis=1) @ mdp.reward
    assert abs(log["reward"].sum() - mean) < 4 * np.sqrt(mean)
    assert (mdp.grid_map, mdp.pair_labels[:2]) == (("S.S", "H.G"), ("left", "down"))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gym:Taxi-v4:fickle_passenger=true", "omits the fickle passenger"),
        ("gym:Blackjack-v1", "no transition table"),
        ("gym:FrozenLak-v1", "did you mean 'FrozenLake-v1'"),
        ("gym:FrozenLake-v1:is_slipery=false", "did you mean 'is_slippery'"),
        ("gym:FrozenLake-v1:is_slippery=flase", "valid boolean"),
        ("gym:FrozenLake-v1:map_name=5x5", "cannot make"),
    ],
)
def test_what_a_table_cannot_give_is_refused(spec, message):
    with pytest.raises(ModelError, match=message):
        cesaro.load(spec)


def test_a_wrapper_that_changes_rewards_is_refused():
    env = gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda paid: -paid)
    with pytest.raises(ModelError, match="omits what TransformReward does"):
        cesaro.load(env)


@pytest.mark.parametrize("name", envs.MODELS)
def test_every_model_passes_gymnasiums_checker(name):
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(f"cesaro/{name}-v0").unwrapped)


def test_options_and_files_reach_the_environment(tmp_path):
    assert gymnasium.make("cesaro/riverswim-v0", n=25).observation_space.n == 25
    cesaro.save(envs.trap(), tmp_path / "trap.csv")
    env = gymnasium.make("cesaro/mdp-v0", model=tmp_path / "trap.csv", start="pit")
    assert env.reset()[0] == 2


def test_a_masked_action_stands_for_the_first():
    env = Environment(envs.three_state(start=1))
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 0]
    state, reward, _, _, info = env.step(1)
    assert (state, reward, info["action"]) == (0, 1 / 3, 0)
    for action in 2, -1, 0.5:
        with pytest.raises(ModelError, match="not one of 0 to 1"):
            env.step(action)


@pytest.mark.parametrize("name", ["random", "crop-rotation"])
def test_playing_a_model_gives_the_run_of_simulate(name):
    mdp = cesaro.load(name)
    run = cesaro.simulate(mdp, "uniform", horizon=500, seed=3, record=True)
    played = play(Environment(mdp), "uniform", 500, seed=3, record=True)
    np.testing.assert_array_equal(played.log["next_state"], run.states[1:])
    np.testing.assert_array_equal(played.log["reward"], run.rewards)
    np.testing.assert_allclose(played.regret(run.gain), run.regret, atol=1e-9)


def test_termination_shows_the_reset_state_and_truncation_the_true_successor():
    ended = play(Corridor(), "uniform", 4, record=True, goal_reward=2, reward_range=(0, 3))
    assert ended.log["next_state"].tolist() == [1, 2, 0, 1]
    assert (ended.log["reward"].tolist(), ended.terminations) == ([0, 0, 3, 0], 1)
    cut = play(gymnasium.wrappers.TimeLimit(Corridor(), 2), "uniform", 4, record=True)
    assert (cut.log["state"].tolist(), cut.log["next_state"].tolist()) == ([0, 1] * 2, [1, 2] * 2)
    assert (cut.terminations, cut.truncations) == (0, 2)
    both = play(gymnasium.wrappers.TimeLimit(Corridor(), 3), "uniform", 4, record=True)
    assert (both.log["next_state"].tolist(), both.truncations) == ([1, 2, 0, 1], 0)


def test_products_of_discrete_spaces_are_numbered_one_to_one():
    class Echo(gymnasium.Env):
        observation_space = action_space = spaces.Dict(
            a=spaces.Tuple([spaces.Discrete(2, start=3), spaces.MultiBinary(1)]),
            b=spaces.MultiDiscrete([[2, 3]], start=[[1, 0]]),
        )

        def reset(self, *, seed=None, options=None):
            return self.observation_space.sample(), {}

        def step(self, action):
            assert action in self.action_space
            return action, 0, False, False, {}

    log = play(Echo(), "uniform", 400, record=True).log
    assert log["action"].tolist() == log["next_state"].tolist()
    assert set(log["action"]) == set(range(24))


def test_what_cannot_be_played_is_explained():
    with pytest.raises(ModelError, match="discrete spaces, not Box"):
        play("CartPole-v1", "uniform", 10)
    with pytest.raises(ModelError, match="outside the reward_range"):
        play("Taxi-v4", "uniform", 10)


def test_a_record_that_cannot_fit_is_refused():
    with pytest.raises(ModelError, match="steps at most"):
        play("FrozenLake-v1", "uniform", horizon=10**12, record=True)


def test_a_log_holds_only_the_actions_that_the_model_has():
    mdp = cesaro.MDP.from_pairs(np.full((3, 2), 0.5), [0, 1, 0.5], [0, 2, 3])
    log = play(Environment(mdp), "uniform", 200, record=True).log
    assert set(zip(log["state"], log["action"], strict=True)) == {(0, 0), (0, 1), (1, 0)}


@pytest.mark.parametrize("method", ["step", "reset"])
def test_a_subclass_that_changes_the_dynamics_is_not_loaded_as_its_parent(method):
    lake = type(gymnasium.make("FrozenLake-v1").unwrapped)
    assert to_mdp(type("Same", (lake,), {})()).fingerprint == to_mdp(lake()).fingerprint
    patched = lake()
    setattr(patched, method, lambda *_: None)
    for env in type("Windy", (lake,), {method: lambda *_: None})(), patched:
        with pytest.raises(ModelError, match=rf"\.{method} changes"):
            cesaro.load(env)


def test_start_stands_for_a_missing_initial_distribution():
    env = Corridor()
    env.P = {s: {a: [(1, min(s + 1, 8), 0, s >= 7)] for a in (-1, 0)} for s in range(5, 9)}
    with pytest.raises(ModelError, match="give start="):
        cesaro.load(env)
    for mdp in cesaro.load(env, start=1), to_mdp(env, start=1):
        assert (mdp.start[1], mdp.indices[::2].tolist()) == (1, [1, 2, 1, 1])


def test_a_fraction_is_an_option():
    thirds = cesaro.load("gym:FrozenLake-v1:success_rate=1/3")
    assert thirds.fingerprint == cesaro.load("gym:FrozenLake-v1").fingerprint


class Counter:
    """A plain learner that always plays its last action."""

    def start(self, problem, rng):
        self.action, self.states = problem.n_pairs // problem.n_states - 1, []

    def act(self, state):
        return self.action

    def observe(self, state, action, reward, next_state):
        self.states.append(next_state)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Tuple([spaces.Discrete(20)] * 2),
        spaces.MultiDiscrete([20, 20], np.uint8),
        spaces.Box(0, 19, (2,), np.uint8),
    ],
)
def test_narrow_integers_do_not_merge_states(space):
    class Scan(gymnasium.Env):
        observation_space, action_space, time = space, spaces.Discrete(2), 0

        def reset(self, *, seed=None, options=None):
            return np.zeros(2, np.uint8), {}

        def step(self, action):
            self.time += 1
            return np.array(divmod(self.time, 20), np.uint8), action, False, False, {}

    played = play(Scan(), Counter(), 399)
    assert (played.agent.states, played.total_reward[-1]) == (list(range(1, 400)), 399)


def test_a_learner_may_be_named_by_its_file(tmp_path):
    source = "class Mine:\n def act(self, s): return {}\n def observe(self, *step): pass\n"
    (tmp_path / "mine.py").write_text(source.format(1))
    assert play(Corridor(), f"{tmp_path / 'mine.py'}:Mine", 6).terminations == 2
    (tmp_path / "mine.py").write_text(source.format(-1))
    with pytest.raises(ModelError, match="act returned -1"):
        play(Corridor(), f"{tmp_path / 'mine.py'}:Mine", 6)


def test_a_subclass_may_add_actions_and_states_to_its_table():
    class Lake(type(gymnasium.make("FrozenLake-v1").unwrapped)):
        def __init__(self):
            super().__init__()
            self.P[16] = {action: [(1.0, 16, 2, False)] for action in range(4)}
            for actions in self.P.values():
                actions[4] = [(1.0, 16, 0, False)]
            self.observation_space = gymnasium.spaces.Discrete(17)
            self.action_space = gymnasium.spaces.Discrete(5)
            self.initial_state_distrib = np.eye(17)[0]

    assert cesaro.solve(cesaro.load(Lake())).gain == pytest.approx(2)


def test_the_bare_table_of_taxi_needs_its_start():
    taxi = gymnasium.make("Taxi-v4").unwrapped
    with pytest.raises(ModelError, match="does not say where episodes start"):
        cesaro.load(taxi.P)
    tabled = cesaro.load(taxi.P, start=taxi.initial_state_distrib)
    assert cesaro.solve(tabled).gain == pytest.approx(cesaro.solve(cesaro.load(taxi)).gain)
