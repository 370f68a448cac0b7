"""What the builders share: their registry, the check of their options, and their assembly."""

import inspect
import zlib
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, ParamSpec

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field
from scipy import sparse

from cesaro._util import options
from cesaro._util.arrays import Ints, sizes_to_indptr
from cesaro.errors import ModelError, unknown
from cesaro.model.mdp import MDP, Settings

MAX_TRANSITIONS = 10**8
"""The most transitions that a built-in model may have. Building that many takes about 5 GB."""

MODELS: dict[str, Callable[..., MDP]] = {}
"""The builder of each built-in model, by the name that `cesaro.load` knows."""

Numbers = Annotated[
    list[options.Finite],
    BeforeValidator(lambda given: given.split("/") if isinstance(given, str) else given),
    Field(min_length=1),
]
"""A list that may be typed ``0.2/0.5``, since commas stand between options."""

_Options = ParamSpec("_Options")


def builtin(builder: Callable[_Options, MDP]) -> Callable[_Options, MDP]:
    """Register a builder, check its options against their annotations, and name its models."""
    name = builder.__name__.replace("_", "-")
    signature = inspect.signature(builder)

    @wraps(builder)
    def build(*args: _Options.args, **kwargs: _Options.kwargs) -> MDP:
        given = signature.bind(*args, **kwargs).arguments
        settings = given.pop("settings", {})
        types, usual = options.annotations(builder), options.defaults(builder)
        for key in settings.keys() - Settings.__annotations__.keys():
            raise unknown(f"option of {name}", key, [*usual, *Settings.__annotations__])
        own = {key: options.check(f"{name}'s {key}", it, types[key]) for key, it in given.items()}
        shown = {key: as_typed(it) for key, it in own.items() if it != usual[key]}
        keywords: Any = {"name": options.join(name, shown)} | settings | own
        return builder(**keywords)  # type: ignore[call-arg]

    MODELS[name] = build
    return build


def as_typed(value: object) -> str:
    """An option's value as a name shows it. A long one is cut, and ends in a checksum."""
    if isinstance(value, list | tuple | np.ndarray):
        value = "/".join(map(str, np.asarray(value, object).flat))
    text = "/".join(part.strip() for part in str(value).strip().splitlines())
    return text if len(text) <= 40 else f"{text[:24]}~{zlib.crc32(text.encode()):08x}"


def check_size(transitions: int) -> None:
    """Refuse a model that is too large, before any of it is built."""
    if transitions > MAX_TRANSITIONS:
        raise ModelError(
            f"this model would have {transitions:,} transitions; the limit is {MAX_TRANSITIONS:,}"
        )


def assemble(
    next_state: Ints,
    probability: ArrayLike,
    reward: ArrayLike,
    settings: Settings,
    n_actions: Ints | None = None,
) -> MDP:
    """A model in which every pair lists equally many successors, repeated or impossible or not.

    `next_state` is indexed ``[state, action, outcome]`` or, given each state's `n_actions`,
    ``[pair, outcome]``. The probabilities and the pairs' rewards are broadcast to it.
    """
    *pairs, width = next_state.shape
    state_ptr = sizes_to_indptr(np.full(pairs[0], pairs[1]) if n_actions is None else n_actions)
    kernel = sparse.csr_array(
        (
            np.broadcast_to(np.asarray(probability, np.float64), next_state.shape).flatten(),
            next_state.astype(np.int32).ravel(),
            np.arange(0, next_state.size + 1, width, dtype=np.int32),
        ),
        shape=(state_ptr[-1], len(state_ptr) - 1),
    )
    kernel.sum_duplicates()
    kernel.eliminate_zeros()
    return MDP.from_pairs(kernel, np.broadcast_to(reward, pairs).ravel(), state_ptr, **settings)


def line(n_states: int, n_actions: int) -> Ints:
    """The outcomes back, stay and forward of every pair, on a line whose ends block."""
    check_size(3 * n_states * n_actions)
    moves = np.clip(np.arange(n_states)[:, None, None] + [-1, 0, 1], 0, n_states - 1)
    return np.broadcast_to(moves, (n_states, n_actions, 3))
