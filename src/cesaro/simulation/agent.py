"""`Agent`: a learner that takes one decision at a time, in a process that the caller runs."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cesaro._util import options
from cesaro._util.files import AnyPath
from cesaro._util.progress import progress_bar
from cesaro._util.warning import warn
from cesaro.errors import ModelError
from cesaro.formats.loss import LossWarning
from cesaro.learners import Learner, Problem, Statistics, make
from cesaro.learners.statistics import read_only
from cesaro.model import check_range
from cesaro.model.typed_labels import Labels
from cesaro.simulation._agent import file
from cesaro.simulation._agent.file import ACT, ALL, CALL, pack_call
from cesaro.simulation._agent.spaces import Actions, Spaces
from cesaro.simulation._agent.substitutes import Substitutes
from cesaro.simulation._engine.drivers import LiveDriver, start_driver

MAX_CALLS = 5 * 10**7
"""The most calls of `act` and `observe` that an agent records, at 20 bytes each."""
_MAX_BYTES = MAX_CALLS * CALL.itemsize
_CHUNK = 4096


class Agent:
    """Any learner that does not need the true model, behind `act` and `observe`.

    On the same observations it chooses what `simulate` chooses with the same seed and horizon.
    A bad state, action or reward raises a `ModelError` and leaves the agent unchanged.

    Args:
        learner: A name with options, ``module:Class``, ``file.py:Class``, or a learner, which is
            copied.
        n_states: The number of states, which are numbered from 0.
        n_actions: The number of actions, or one number per state. Actions are numbered from 0.
        states: Instead of `n_states`, the labels of the states.
        actions: Instead of `n_actions`, the labels of the actions, or a dict from each state to
            the labels of its actions.
        seed: Fixes the learner's random draws.
        reward_range: Every reward lies within it.
        horizon: The number of steps to be played, if known.
        record: Keep every call, at 40 bytes a step, so that the agent can be saved.
    """

    def __init__(
        self,
        learner: str | Learner,
        n_states: int | None = None,
        n_actions: int | Sequence[int] | None = None,
        *,
        states: Iterable[Any] | None = None,
        actions: Actions | None = None,
        seed: int = 0,
        reward_range: Sequence[float] = (0.0, 1.0),
        horizon: int | None = None,
        record: bool = True,
    ) -> None:
        self._spaces = spaces = Spaces(n_states, n_actions, states, actions)
        problem = Problem(
            state_ptr=np.array(spaces.state_ptr, np.int64),
            reward_range=check_range(reward_range),
            horizon=options.check("horizon", horizon, options.Count | None),
        )
        self._seed = options.check("seed", seed, options.Whole)
        driver = start_driver(learner, problem, self._seed)
        assert isinstance(driver, LiveDriver)
        self._driver, self._named = driver, file.describe(learner)
        self._state_ptr = spaces.state_ptr
        # An int below this bound is a state's number, and needs no looking up.
        self._n_numbered = 0 if spaces.states else spaces.n_states
        (self._low, self._high), self._width = problem.reward_range, problem.reward_width
        self._calls = bytearray() if record else None
        self._offers: dict[tuple[int, ...], int] = {}
        self._substitutes: Substitutes | None = None

    @classmethod
    def from_log(
        cls,
        learner: str | Learner,
        log: Any,
        *,
        seed: int = 0,
        horizon: int | None = None,
        record: bool = True,
        **reading: Any,
    ) -> Self:
        """An agent that has observed the rows of a log, and has its labels.

        Args:
            learner, seed, record: As for `Agent`.
            log: Anything that `estimate` reads.
            horizon: The number of steps to be played after the log, if known.
            reading: The keywords of `estimate`. `actions` may also be a dict, as for `Agent`.
                Declare the states and actions that the log may lack.
        """
        from cesaro.estimation.logs import label_values, read_log

        states, actions = reading.get("states"), reading.get("actions")
        if isinstance(actions, Mapping):
            reading["actions"] = list(dict.fromkeys(it for own in actions.values() for it in own))
            states = reading["states"] = list(actions) if states is None else states
        read = read_log(log, **reading)
        if read.reward_range is None:
            raise ModelError("an agent needs bounds on its rewards: pass reward_range=(low, high)")
        if read.seasons or read.units:
            warn("not used by an agent: the log's columns of seasons and units", LossWarning)
        state_labels, pair_labels = label_values(read.spaces)
        if not isinstance(states, Iterable):
            states = _as_integers(state_labels, read.spaces.state_names)
        if not isinstance(actions, Iterable):
            labels = _as_integers(pair_labels, read.spaces.pair_names)
            bounds = pairwise(read.spaces.state_ptr.tolist())
            actions = dict(zip(states, (labels[first:end] for first, end in bounds), strict=True))
        horizon = options.check("horizon", horizon, options.Count | None)
        agent = cls(
            learner,
            states=states,
            actions=actions,
            seed=seed,
            reward_range=read.reward_range,
            horizon=horizon and horizon + len(read.pair),
            record=record,
        )
        action = np.zeros(read.spaces.n_pairs, np.int64)
        for pair in np.unique(read.pair).tolist():
            action[pair] = agent._spaces.action(read.spaces.pair_state[pair], pair_labels[pair])
        columns = [read.state, action[read.pair], read.reward, read.next_state]
        agent._repeat(np.rec.fromarrays(columns, CALL), [])
        return agent

    @property
    def learner(self) -> Learner:
        """The agent's own copy of the learner."""
        learner: Learner = self._driver.learner
        return learner

    @property
    def statistics(self) -> Statistics:
        """The counts of the steps that it has observed, which are read-only."""
        if self._substitutes:
            return read_only(self._substitutes.statistics)
        return self._driver.observed

    def act(self, state: Any, available: Iterable[Any] | None = None) -> Any:
        """The action to take in `state`: one of those `available`, if only some are on offer."""
        spaces = self._spaces
        if type(state) is not int or not 0 <= state < self._n_numbered:
            state = spaces.state(state)
        action = self._act(state, None if available is None else self._offer(state, available))
        return spaces.actions[state].labels[action] if spaces.actions else action

    def observe(self, state: Any, action: Any, reward: float, next_state: Any) -> None:
        """Learn from one step. It may come late, and its action need not be one that `act` gave."""
        spaces = self._spaces
        if type(state) is not int or not 0 <= state < self._n_numbered:
            state = spaces.state(state)
        if type(next_state) is not int or not 0 <= next_state < self._n_numbered:
            next_state = spaces.state(next_state, "next state")
        if (
            spaces.actions
            or type(action) is not int
            or not 0 <= action < self._state_ptr[state + 1] - self._state_ptr[state]
        ):
            action = spaces.action(state, action)
        try:
            inside = self._low <= reward <= self._high and self._low <= float(reward) <= self._high
        except (TypeError, ValueError):
            raise ModelError(f"the reward is {reward!r}, but should be a number") from None
        if not inside:
            raise ModelError(
                f"the reward {reward} is outside the reward_range [{self._low:g}, {self._high:g}]"
            )
        self._observe(state, action, float(reward), next_state)

    def save(self, path: AnyPath) -> None:
        """Write the agent to a file that `Agent.load` reads, in this release or any later one."""
        if self._calls is None:
            raise ModelError(
                "this agent has no record of its calls to save: it was made with record=False, or "
                f"has had more than {MAX_CALLS:,}"
            )
        if not self._spaces.is_stored_exactly:
            warn(f"{path} holds some labels as their text, which act will then return", LossWarning)
        header = file.Header(
            **self._named,
            spaces=self._spaces.description,
            seed=self._seed,
            reward_range=(self._low, self._high),
            horizon=self._driver.problem.horizon,
            offers=list(map(list, self._offers)),
        )
        file.write(path, header, self._calls)

    @classmethod
    def load(cls, path: AnyPath, learner: str | Learner | None = None) -> Self:
        """The agent that `save` wrote, which continues exactly as the saved one would have.

        The file names no code to run. If the learner has been revised since, the new revision
        learns from the same observations.

        Args:
            path: The file.
            learner: The learner, if it is not a registered one; or another to take over.
        """
        try:
            header, calls = file.read(path)
            if learner is None and header.options is None:
                raise ModelError(
                    f"{header.learner!r:.60} is not a registered learner, and a file runs no code; "
                    "pass it as learner="
                )
            settings = header.model_dump(include={"seed", "reward_range", "horizon"})
            own = learner or make(header.learner, header.options, registered_only=True)
            agent = cls(own, **header.spaces.arguments(), **settings)
            if learner is None:
                agent._named |= {"learner": header.learner, "options": header.options}
            agent._check(calls, header.offers)
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None
        agent._repeat(calls, header.offers)
        return agent

    def __repr__(self) -> str:
        return (
            f"<Agent {self.learner.name}: {self._spaces.n_states:,} states, "
            f"{self.statistics.time:,} observations>"
        )

    def _offer(self, state: int, available: Iterable[Any]) -> tuple[int, ...]:
        """The numbers of the actions on offer, in order."""
        if isinstance(available, str) or not isinstance(available, Iterable):
            raise ModelError(f"available is {available!r:.60}, but should be a list of actions")
        listed = list(available)
        numbers = {self._spaces.action(state, action) for action in listed}
        is_mask = not self._spaces.actions and any(type(it) is bool for it in listed)
        if not listed or len(numbers) < len(listed) or is_mask:
            raise ModelError(
                f"available is {listed!r:.60}, but should list one or more actions, each once; "
                "for a mask, pass numpy.flatnonzero(mask)"
            )
        return tuple(sorted(numbers))

    def _act(self, state: int, offer: tuple[int, ...] | None) -> int:
        first, pair = self._state_ptr[state], self._driver.act(state)
        if offer and pair - first not in offer:
            self._substitutes = self._substitutes or Substitutes(self.statistics)
            asked, on_offer = pair, [first + action for action in offer]
            pair = self._substitutes.choose(on_offer, self._driver.observed)
            self._substitutes.requested[pair] = asked
        elif self._substitutes:
            self._substitutes.requested.pop(pair, None)
        if self._calls is not None:
            index = self._offers.setdefault(offer, len(self._offers)) if offer else ALL
            self._calls += pack_call(state, ACT, 0.0, index)
        return pair - first

    def _observe(self, state: int, action: int, reward: float, next_state: int) -> None:
        pair, scaled = self._state_ptr[state] + action, (reward - self._low) / self._width
        if self._substitutes:
            pair = self._substitutes.observe(pair, scaled, next_state)
        self._driver.observe(state, pair, scaled, next_state)
        if self._calls is not None:
            self._calls += pack_call(state, action, reward, next_state)
            if len(self._calls) > _MAX_BYTES:
                self._calls = None
                message = f"past {MAX_CALLS:,} calls, this agent can no longer be saved"
                warn(message, LossWarning)

    def _check(self, calls: NDArray[Any], offers: list[list[int]]) -> None:
        """Refuse stored calls that do not fit this agent, since kernels check no index."""
        state, action, reward, last = (calls[name] for name in CALL.names or ())
        acts, n_states = action == ACT, self._spaces.n_states
        highest = np.array([max(it) if it and min(it) >= 0 else np.inf for it in offers] + [0])
        least, end = np.where(acts, ALL, 0), np.where(acts, len(offers), n_states)
        if ((state >= 0) & (state < n_states) & (last >= least) & (last < end)).all():
            used = np.where(acts, highest[np.where(acts, last, ALL)], action)
            paid = acts | ((self._low <= reward) & (reward <= self._high))
            if (paid & (used >= 0) & (used < self._driver.problem.n_actions[state])).all():
                return
        raise ModelError("this file of an agent is damaged: its calls do not fit its settings")

    def _repeat(self, calls: NDArray[Any], offers: list[list[int]]) -> None:
        """Repeat calls of `act` and `observe`, given as an array of `CALL` that was checked."""
        sets = [*map(tuple, offers), None]
        with progress_bar("replaying", len(calls)) as report:
            for done in range(0, len(calls), _CHUNK):
                for state, action, reward, last in calls[done : done + _CHUNK].tolist():
                    if action == ACT:
                        self._act(state, sets[last])
                    else:
                        self._observe(state, action, reward, last)
                report(done)


def _as_integers(labels: list[Any], names: Labels | None) -> list[Any]:
    """Plain texts as integers, if all of them are."""
    if names and names.typed:
        return labels
    whole = all(it.removeprefix("-").isdecimal() and str(int(it)) == it for it in labels)
    return list(map(int, labels)) if whole else labels
