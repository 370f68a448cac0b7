"""Turning the caller's arrays into one sparse row per pair. Axes are never guessed."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from cesaro._util.arrays import Ints, index_in_row, row_indices, sizes_to_indptr
from cesaro.errors import ModelError, unknown
from cesaro.model.rows import ROW_TOLERANCE, numbers, whole_numbers

LAYOUTS = {
    "sas": (0, 1, 2),
    "quantecon": (0, 1, 2),
    "pymdptoolbox": (1, 0, 2),
    "matlab": (0, 2, 1),
    "r": (0, 2, 1),
}
"""Which axes of P are the state, the action and the next state."""
_MAX_UNUSED_NUMBERS = 10**6
"""How far an action's number may exceed the count of pairs: tables have a column per number."""


class RawRows(NamedTuple):
    """A model's CSR rows, with checked shapes but unchecked values."""

    state_ptr: Ints
    actions: Ints
    indptr: Ints
    next_state: Ints
    probability: NDArray[Any]
    reward: NDArray[Any]
    per_transition: bool
    hint: str = ""
    """A likely cause, should a row not sum to 1."""
    action_counts: Ints | None = None
    """Each state's number of actions before `available` ruled some out."""
    duration: NDArray[Any] | None = None
    """The time that each entry takes, if the model has durations."""
    reward_rate: NDArray[Any] | None = None
    """What each pair earns per unit of time. If it is given, `probability` holds rates."""
    absent: str = ""
    """The cause, should a row be empty."""


def axis_order(layout: str) -> tuple[int, int, int]:
    """The axes of P that are the state, the action and the next state in a layout."""
    if layout not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
    return LAYOUTS[layout]


def _layout_hint(P: Any) -> str:
    """Name the layout in which P would be a valid model, if there is one."""
    for layout in "sas", "pymdptoolbox", "matlab":
        moved = P.transpose(LAYOUTS[layout]) if P.ndim == 3 else np.zeros((1, 0, 0))
        if len(moved) == moved.shape[2] and np.all(abs(moved.sum(axis=2) - 1) <= ROW_TOLERANCE):
            axes = np.array(["state", "action", "next state"])[np.argsort(LAYOUTS[layout])]
            return f"for P[{', '.join(axes)}], pass layout='{layout}'"
    return ""


def from_arrays(P: Any, R: Any, layout: str, available: ArrayLike | None) -> RawRows:
    """Rows from rectangular arrays, whose axes are in the order that `layout` names."""
    order = axis_order(layout)
    if sparse.issparse(P):
        raise ModelError("P is one sparse matrix: use MDP.from_pairs(P, R, state_ptr)")
    if layout == "pymdptoolbox":
        return _from_action_matrices(P, R, available)
    P, R = numbers("P", P), numbers("R", R)
    if P.ndim == 2 and P.shape[0] == P.shape[1]:
        raise ModelError(
            f"P has shape {P.shape}, expected (states, actions, states); "
            "a Markov chain has one action: pass P[:, None] and R[:, None]"
        )
    given = P
    P, R = (it.transpose(order) if it.ndim == 3 else it for it in (P, R))
    if P.ndim != 3 or P.shape[0] != P.shape[2] or not P.size:
        expected = np.array(["states", "actions", "states"])[np.argsort(order)]
        hint = _layout_hint(given) or f"the layouts are {', '.join(LAYOUTS)}"
        raise ModelError(f"P has shape {given.shape}, expected ({', '.join(expected)}); {hint}")
    n_states, n_actions, _ = P.shape
    if R.shape not in (P.shape[:2], P.shape):
        raise ModelError(f"R has shape {R.shape}, expected {P.shape[:2]} or {P.shape}")
    if layout == "quantecon" and available is None and R.ndim == 2:
        available = ~np.isneginf(R)
    rows = from_pairs(
        P.reshape(-1, n_states),
        R.reshape(n_states * n_actions, *R.shape[2:]),
        np.arange(n_states + 1) * n_actions,
        available,
    )
    if np.all(np.abs(P.sum(axis=0) - 1) <= ROW_TOLERANCE):
        return rows._replace(hint="the columns sum to 1, so P may be transposed")
    return rows._replace(hint=_layout_hint(given) if n_states == n_actions else "")


def _from_action_matrices(P: Any, R: Any, available: ArrayLike | None) -> RawRows:
    """pymdptoolbox's P[a][s, s'], with R[s], R[s, a] or R[a][s, s']."""
    if not (_has_items(P) and (sparse.issparse(R) or _has_items(R))):
        raise ModelError("P should hold one matrix per action, and R an array or such matrices")
    if isinstance(P, np.ndarray) and P.ndim == 3 and P.shape[1] != P.shape[2]:
        hint = _layout_hint(numbers("P", P)) or f"the layouts are {', '.join(LAYOUTS)}"
        raise ModelError(f"P has shape {P.shape}, expected (actions, states, states); {hint}")
    R = np.asarray(R) if isinstance(R, np.matrix) else R
    transitions = _interleave("P", P)
    n_states, n_actions = transitions.shape[1], len(P)
    if not sparse.issparse(R) and (sparse.issparse(R[0]) or np.ndim(R[0]) == 2):
        reward = _interleave("R", R)
    else:
        table = numbers("R", R.toarray() if sparse.issparse(R) else R)
        if table.shape not in ((n_states,), (n_states, n_actions)):
            raise ModelError(f"R has shape {table.shape}, expected {(n_states, n_actions)}")
        reward = np.broadcast_to(table.reshape(n_states, -1), (n_states, n_actions)).ravel()
    return from_pairs(transitions, reward, np.arange(n_states + 1) * n_actions, available)


def _has_items(given: Any) -> bool:
    return bool(np.iterable(given)) and hasattr(given, "__len__") and len(given) > 0


def _interleave(name: str, matrices: Any) -> Any:
    """Stack one square matrix per action into a matrix with one row per pair, state by state."""
    blocks = [_matrix(f"{name}[{action}]", matrix) for action, matrix in enumerate(matrices)]
    if not blocks or any(block.shape != (blocks[0].shape[0],) * 2 for block in blocks):
        raise ModelError(f"{name} should hold one square matrix per action, all of one size")
    stacked = sparse.vstack(blocks, format="csr")
    return stacked[np.arange(stacked.shape[0]).reshape(len(blocks), -1).T.ravel()]


def _matrix(name: str, matrix: Any) -> Any:
    given = matrix if sparse.issparse(matrix) else numbers(name, matrix)
    if given.ndim != 2 or given.dtype.kind == "c":
        raise ModelError(f"{name} should be a real matrix, not {given.dtype} {given.shape}")
    return sparse.csr_array(given, dtype=np.float32 if given.dtype == np.float32 else np.float64)


def check_state_ptr(state_ptr: ArrayLike) -> Ints:
    """A copy of `state_ptr`, which must start at 0 and never decrease."""
    ptr = whole_numbers("state_ptr", state_ptr)
    if len(ptr) < 2 or ptr[0] != 0 or (np.diff(ptr) < 0).any():
        raise ModelError("state_ptr should start at 0, never fall, and hold one state or more")
    return ptr


def from_pairs(P: Any, R: Any, state_ptr: ArrayLike, available: ArrayLike | None) -> RawRows:
    """Rows from a matrix with one row per pair."""
    transitions, ptr = _matrix("P", P), check_state_ptr(state_ptr)
    shape = (int(ptr[-1]), len(ptr) - 1)
    if transitions.shape != shape:
        raise ModelError(f"P has shape {transitions.shape}, but state_ptr calls for {shape}")
    reward = _matrix("R", R) if sparse.issparse(R) else numbers("R", R)
    if reward.shape not in (shape[:1], shape):
        raise ModelError(f"R has shape {reward.shape}, expected {shape[:1]} or {shape}")
    actions, action_counts = index_in_row(ptr), None if available is None else np.diff(ptr)
    if available is not None:
        kept = np.flatnonzero(_mask(available, ptr))
        transitions, reward, actions = transitions[kept], reward[kept], actions[kept]
        ptr = np.searchsorted(kept, ptr)
    indptr = transitions.indptr.astype(np.int64)
    if per_transition := reward.ndim == 2:
        reward = reward[row_indices(indptr), transitions.indices]
    csr = indptr, transitions.indices, transitions.data
    return RawRows(ptr, actions, *csr, reward, per_transition, action_counts=action_counts)


def _mask(available: ArrayLike, state_ptr: Ints) -> NDArray[Any]:
    mask, n_states, n_pairs = numbers("available", available), len(state_ptr) - 1, state_ptr[-1]
    shapes: list[tuple[int, ...]] = [(int(n_pairs),)]
    if np.ptp(np.diff(state_ptr)) == 0:
        shapes.append((n_states, int(n_pairs) // n_states))
    if mask.shape not in shapes or not np.isin(mask, (0, 1)).all():
        raise ModelError(f"available should be a mask of shape {shapes[-1]}, not {mask.shape}")
    return mask.ravel()


def from_outcomes(
    state_ptr: ArrayLike,
    pair: ArrayLike,
    next_state: ArrayLike,
    probability: ArrayLike,
    reward: ArrayLike,
    actions: ArrayLike | None,
    duration: NDArray[Any] | None = None,
) -> RawRows:
    """Rows from a list of outcomes in any order."""
    indexes = [it.index for it in (pair, next_state, probability, reward) if hasattr(it, "iloc")]  # type: ignore[union-attr]
    if not all(it.equals(indexes[0]) for it in indexes):  # type: ignore[union-attr]
        raise ModelError("the Series of outcomes have different indexes; take them from one frame")
    ptr = check_state_ptr(state_ptr)
    rows, successors = whole_numbers("pair", pair), whole_numbers("next_state", next_state)
    probabilities, rewards = numbers("probability", probability), numbers("reward", reward)
    if not rows.shape == successors.shape == probabilities.shape == rewards.shape:
        raise ModelError("pair, next_state, probability and reward should have one length")
    if (outside := (rows < 0) | (rows >= ptr[-1])).any():
        raise ModelError(f"pair holds {rows[outside][0]}, but there are {ptr[-1]} pairs")
    if ptr[-1] > len(rows) + _MAX_UNUSED_NUMBERS:
        raise ModelError(f"state_ptr calls for {ptr[-1]:,} pairs, with {len(rows):,} outcomes")
    places = index_in_row(ptr)
    own = places if actions is None else whole_numbers("actions", actions)
    if own.shape != places.shape or (own < 0).any() or (np.diff(own)[places[1:] > 0] <= 0).any():
        raise ModelError("actions should hold one number per pair, rising within each state")
    if own.max(initial=0) > len(own) + _MAX_UNUSED_NUMBERS:
        raise ModelError(f"the action number {own.max():,} is too large; give it as a label")
    order = np.argsort(rows, kind="stable")
    indptr = sizes_to_indptr(np.bincount(rows, minlength=ptr[-1]))
    entries = successors[order], probabilities[order], rewards[order]
    durations = None if duration is None else duration[order]
    return RawRows(ptr, own, indptr, *entries, per_transition=True, duration=durations)
