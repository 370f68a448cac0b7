"""The finite Markov decision process (Puterman 1994, chapter 2), in state-action pair form.

Pair i, a state s with one of its actions a, has the mean reward r(s, a) = ``reward[i]``. Row i of
the CSR matrix (`indptr`, `indices`, `data`) holds its transition probabilities p(s' | s, a).
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NoReturn, Self, TypedDict, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from cesaro._util.arrays import Floats, Ints, frozen, row_indices, tabulate
from cesaro._util.labels import match
from cesaro.errors import ModelError, unknown
from cesaro.model import labelled, labelled_layouts, labels, layouts, rewards, rows
from cesaro.model.rows import Outcomes
from cesaro.model.start import start_distribution

_Derived = TypeVar("_Derived")
_MAX_TABLE_CELLS = 25 * 10**7


class Settings(TypedDict, total=False):
    """The keywords that every constructor of `MDP` takes."""

    start: Any
    noise: str | None
    deviation: float | None
    concentration: float | None
    reward_range: Sequence[float] | None
    state_labels: Sequence[object] | None
    action_labels: Sequence[Any] | None
    renormalize: bool
    name: str
    grid_map: Sequence[str] | None


class MDP:
    """A finite Markov decision process: immutable, and stored as one sparse row per pair.

    A *pair* is a state with one of its actions. Pairs are numbered state by state.
    Data frames, Series and dicts are aligned by their labels, which become the model's.

    Args:
        P: ``P[s, a, s']``, the transition probabilities.
        R: ``R[s, a]`` or ``R[s, a, s']``, the mean rewards.
        available: A mask ``[s, a]`` of the actions that exist. The others' rows are ignored.
        layout: ``"sas"`` as above; ``"quantecon"``, where also a reward of -inf rules an action
            out; ``"pymdptoolbox"``, for ``P[a][s, s']``, dense or sparse; or ``"matlab"`` or
            ``"r"``, for ``P[s, s', a]``.
        start: The first state (by number, or by label), or its distribution. State 0 by default.
        noise: The law of a reward around its mean: ``"exact"`` (the default), ``"bernoulli"``
            (one end of the range or the other), ``"gaussian"`` or ``"beta"`` (over the range).
        deviation: The standard deviation of Gaussian noise, 1 by default.
        concentration: The sum of the Beta law's two shapes, 2 by default.
        reward_range: The bounds on rewards that learners are given. By default [0, 1] if the
            rewards fit, else their extremes. With Gaussian noise it bounds the means.
        state_labels: One name per state.
        action_labels: One name per action number, or a list of names for each state.
        renormalize: Scale rows to sum to 1 even when they are off by more than rounding noise.
        name: What tables and plots call the model.
        grid_map: For a grid, its rows of text. Cells other than ``#`` are the states, in order.

    Attributes:
        state_ptr: State s owns the pairs ``state_ptr[s]:state_ptr[s + 1]``.
        actions: The caller's action number of each pair.
        indptr, indices, data: The transition probabilities in CSR form, one row per pair.
        reward: The mean reward of each pair.
        start: The distribution of the first state.
    """

    state_ptr: Ints
    actions: Ints
    indptr: Ints
    indices: Ints
    data: Floats
    reward: Floats
    start: Floats
    noise: str
    deviation: float | None
    concentration: float | None
    reward_range: tuple[float, float]
    state_labels: tuple[str, ...] | None
    pair_labels: tuple[str, ...] | None
    name: str
    grid_map: tuple[str, ...] | None
    _outcomes: Outcomes | None

    def __init__(
        self,
        P: Any,
        R: Any,
        *,
        available: ArrayLike | None = None,
        layout: str = "sas",
        **settings: Unpack[Settings],
    ) -> None:
        if labelled.is_labelled(P) or any(labelled.is_labelled(it, 1) for it in (R, available)):
            raw, found = labelled_layouts.from_labelled(P, R, layout, available, settings)
            settings.update(found)  # type: ignore[typeddict-item]
        else:
            raw = layouts.from_arrays(P, R, layout, available)
        self._build(raw, settings)

    @classmethod
    def from_pairs(
        cls,
        P: Any,
        R: Any,
        state_ptr: ArrayLike,
        *,
        available: ArrayLike | None = None,
        **settings: Unpack[Settings],
    ) -> Self:
        """A model from a matrix `P`, sparse or not, with one row per pair.

        `R` is a vector with one mean per pair, or a matrix like `P`. State s owns the rows
        ``state_ptr[s]:state_ptr[s + 1]``.
        """
        if labelled.is_pandas(P) or labelled.is_pandas(R):
            n_states = len(layouts.check_state_ptr(state_ptr)) - 1
            aligned = labelled_layouts.align_pair_rows(P, R, available, n_states, settings)
            P, R, available, settings["state_labels"] = aligned
        return cls.__new__(cls)._build(layouts.from_pairs(P, R, state_ptr, available), settings)

    @classmethod
    def from_outcomes(
        cls,
        state_ptr: ArrayLike,
        pair: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        *,
        actions: ArrayLike | None = None,
        **settings: Unpack[Settings],
    ) -> Self:
        """A model from a list of outcomes in any order. Repeated successors add up.

        `actions` gives each pair's action number, where those are not 0, 1, 2, ... in each state.
        """
        raw = layouts.from_outcomes(state_ptr, pair, next_state, probability, reward, actions)
        return cls.__new__(cls)._build(raw, settings)

    def replace(self, *, reward: ArrayLike | None = None, **changes: Unpack[Settings]) -> Self:
        """A copy with other settings or, given `reward`, another mean reward for each pair."""
        settings = self.settings
        if changes.get("noise", self.noise) != self.noise:
            settings.update({"deviation": None, "concentration": None})
            self._refuse_noise_over_penalties(changes, reward is None)
        if labelled.is_labelled(reward, 0) and not labelled.is_plain_series(reward):
            reward = labelled.pair_values("reward", reward, self)
        if reward is None and self._outcomes:
            raw = layouts.RawRows(self.state_ptr, self.actions, *self._outcomes, True)
        else:
            means = self.reward if reward is None else rows.numbers("reward", reward)
            if means.shape != self.reward.shape:
                raise ModelError(f"reward has shape {means.shape}, expected {self.reward.shape}")
            csr = self.indptr, self.indices, self.data
            raw = layouts.RawRows(self.state_ptr, self.actions, *csr, means, False)
        if reward is not None and self.noise in ("exact", "gaussian"):
            settings["reward_range"] = None
        return type(self).__new__(type(self))._build(raw, settings | changes)

    def _refuse_noise_over_penalties(self, changes: Settings, same_rewards: bool) -> None:
        """Bernoulli and Beta noise spread over the reward range, so penalties must not set it."""
        bounded = changes["noise"] in ("bernoulli", "beta") and "reward_range" not in changes
        if bounded and same_rewards and (penalty := rewards.mildest_penalty(self.outcomes.reward)):
            advice = rewards.penalty_advice(penalty)
            raise ModelError(f"{changes['noise']} noise would swamp every reward, as {advice}")

    def _build(self, raw: layouts.RawRows, settings: Settings) -> Self:
        for key in settings.keys() - Settings.__annotations__.keys():
            raise unknown("keyword of MDP", key, [*Settings.__annotations__, "available", "layout"])
        self._store(state_ptr=raw.state_ptr, actions=raw.actions.astype(np.int32))
        self._store_labels(settings, raw.action_counts)
        self._store(
            **rewards.resolve_noise(
                settings.get("noise"), settings.get("deviation"), settings.get("concentration")
            )
        )
        self._store_rows(raw, settings)
        start = 0 if settings.get("start") is None else settings["start"]
        self._store(start=start_distribution(start, self.n_states, self.state_labels))
        return self

    def _store_labels(self, settings: Settings, action_counts: Ints | None) -> None:
        states, actions = settings.get("state_labels"), settings.get("action_labels")
        grid_map = settings.get("grid_map")
        if states is not None:
            states = labels.distinct_labels("state_labels", states, self.n_states)
        name = labels.printable(str(settings.get("name") or "mdp"))
        self._store(state_labels=states, pair_labels=None, name=name)
        if not self.n_actions.all():
            self._refuse_state(int(self.n_actions.argmin()))
        if actions is not None:
            named = labels.pair_labels(actions, self.state_ptr, self.actions, action_counts)
            self._store(pair_labels=named)
        map_rows = None if grid_map is None else labels.grid_rows(grid_map, self.n_states)
        self._store(grid_map=map_rows)

    def _store_rows(self, raw: layouts.RawRows, settings: Settings) -> None:
        if (outside := (raw.next_state < 0) | (raw.next_state >= self.n_states)).any():
            where = self.describe(rows.row_of(raw.indptr, int(outside.argmax())))
            raise ModelError(f"row ({where}) leads to {raw.next_state[outside][0]}, not a state")
        probability = rows.clean_probabilities(raw.indptr, raw.probability, self.describe)
        self._refuse_empty_rows(raw.indptr, probability)
        if (renormalize := settings.get("renormalize") or False) not in (True, False):
            raise ModelError(f"renormalize is {renormalize!r}, but should be True or False")
        rows.normalize(raw.indptr, probability, self.describe, raw.hint, renormalize)
        reward = raw.reward.astype(np.float64)
        indptr, indices, data, means = rows.merge(
            raw.indptr,
            raw.next_state.astype(np.int32),
            probability,
            reward if raw.per_transition else None,
        )
        reward_range = rewards.resolve_range(
            reward if means is None else means,
            settings.get("reward_range"),
            self.noise,
            lambda entry: self.describe(entry if means is None else rows.row_of(indptr, entry)),
        )
        outcomes = None
        if means is not None:
            least, most = (it.reduceat(means, indptr[:-1]) for it in (np.minimum, np.maximum))
            reward = np.clip(np.add.reduceat(data * means, indptr[:-1]), least, most)
            if (least < most).any():
                outcomes = Outcomes(indptr, indices, data, means)
                indptr, indices, data, _ = rows.merge(indptr, indices, data, None)
        self._store(indptr=indptr, indices=indices, data=data, _outcomes=outcomes)
        self._store(reward=reward, reward_range=reward_range)

    def _refuse_empty_rows(self, indptr: Ints, probability: Floats) -> None:
        filled = np.diff(indptr) > 0
        filled[filled] = np.logical_or.reduceat(probability > 0, indptr[:-1][filled])
        if filled.all():
            return
        has_action = np.logical_or.reduceat(filled, self.state_ptr[:-1])
        if not has_action.all():
            self._refuse_state(int(has_action.argmin()))
        raise ModelError(
            f"row ({self.describe(int(filled.argmin()))}) sums to 0; "
            "if the state has no such action, rule it out with available="
        )

    def _refuse_state(self, state: int) -> NoReturn:
        raise ModelError(f"state {self.state_label(state)} has no available action")

    def _store(self, **fields: Any) -> None:
        for name, value in fields.items():
            for part in value if isinstance(value, Outcomes) else [value]:
                if isinstance(part, np.ndarray):
                    frozen(part)
            self.__dict__[name] = value

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("an MDP is immutable; replace() makes a changed copy")

    __delattr__ = __setattr__

    def __getstate__(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in MDP.__annotations__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Numba compiles a kernel anew for arrays whose dtype object or flags differ.
        def restored(value: Any) -> Any:
            if isinstance(value, Outcomes):
                return Outcomes(*map(restored, value))
            return np.array(value, value.dtype.type) if isinstance(value, np.ndarray) else value

        self._store(**{name: restored(value) for name, value in state.items()})

    def __repr__(self) -> str:
        return f"<MDP {self.name!r}: {self.n_states} states, {self.n_pairs} pairs>"

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.state_ptr) - 1

    @property
    def n_pairs(self) -> int:
        """The number of state-action pairs."""
        return len(self.actions)

    @property
    def n_actions(self) -> Ints:
        """The number of actions of each state."""
        return np.diff(self.state_ptr)

    @cached_property
    def pair_state(self) -> Ints:
        """The state of each pair."""
        return frozen(row_indices(self.state_ptr))

    @property
    def transitions(self) -> Any:
        """A copy of the probabilities as a SciPy CSR array, one row per pair."""
        shape = self.n_pairs, self.n_states
        return sparse.csr_array((self.data, self.indices, self.indptr), shape=shape, copy=True)

    @property
    def outcomes(self) -> Outcomes:
        """Each pair's successors, each with its probability and its mean reward."""
        return self._outcomes or Outcomes(
            self.indptr, self.indices, self.data, frozen(self.reward.repeat(np.diff(self.indptr)))
        )

    @property
    def settings(self) -> Settings:
        """The keywords that give another model this one's start, noise, range and labels."""
        names = self.pair_labels
        return Settings(
            start=self.start,
            noise=self.noise,
            deviation=self.deviation,
            concentration=self.concentration,
            reward_range=self.reward_range,
            state_labels=self.state_labels,
            action_labels=names and labels.action_labels(names, self.state_ptr, self.actions),
            name=self.name,
            grid_map=self.grid_map,
        )

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that a run depends on, which leaves out the name and the labels."""
        law = self.noise, self.deviation, self.concentration, self.reward_range
        digest = hashlib.sha256(repr((law, self.n_states, self.n_pairs)).encode())
        for array in (self.state_ptr, self.actions, self.start, *self.outcomes):
            digest.update(array.data)
        return digest.hexdigest()

    def derived(self, compute: Callable[["MDP"], _Derived]) -> _Derived:
        """``compute(self)``, cached on the model."""
        known: dict[object, _Derived] = self.__dict__.setdefault("_derived", {})
        if compute not in known:
            known[compute] = compute(self)
        return known[compute]

    def table(self, values: NDArray[Any], fill: float = np.nan) -> Floats:
        """Arrange one value per pair as ``table[state, action]``, with `fill` for no such pair."""
        width = int(self.actions.max()) + 1
        if self.n_states * width > max(_MAX_TABLE_CELLS, 20 * self.n_pairs):
            raise ModelError(
                f"a table of {self.n_states:,} states by {width:,} actions is too large, for only "
                f"{self.n_pairs:,} pairs; use the values per pair"
            )
        return tabulate(values, self.state_ptr, self.actions, fill)

    def state_label(self, state: int) -> str:
        """A state's label, or its number as text."""
        return self.state_labels[state] if self.state_labels else str(state)

    def action_label(self, pair: int) -> str:
        """The label of a pair's action, or the action's number as text."""
        return self.pair_labels[pair] if self.pair_labels else str(self.actions[pair])

    def state_number(self, label: str) -> int:
        """The state that has this label."""
        known = self.state_labels or tuple(map(str, range(self.n_states)))
        if (state := match([label], known)[0]) < 0:
            raise unknown("state", label, known)
        return state

    def describe(self, pair: int) -> str:
        """A pair's labels, for a message: ``state 0, action left``."""
        state = self.state_label(rows.row_of(self.state_ptr, pair))
        return f"state {state}, action {self.action_label(pair)}"


def check_model(mdp: MDP) -> MDP:
    """Return `mdp`, or raise a `ModelError` if it is not an `MDP`."""
    if not isinstance(mdp, MDP):
        raise ModelError(f"the model is {mdp!r:.60}, not an MDP; cesaro.load() makes one")
    return mdp
