"""Policy iteration in compiled code, one block of states at a time.

This is the planner's first try. It settles most models outright, and leaves to the wider search
the blocks that are costly to eliminate or that stretch float64.
"""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.gth import Factorization, Workspace, allocate, factorize, solve_factored
from cesaro._numerics.linear_solver import run_interruptibly
from cesaro._numerics.precision import DOUBLE
from cesaro._numerics.sparse_rows import PolicyRows, SparseRows, unsigned
from cesaro._numerics.strong_components import SCCs, tarjan
from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.planning._solver.gauss_seidel import (
    CHOOSE,
    TIMED,
    UPDATE,
    SolverIterate,
    drift,
    shift_gain,
    sweep,
)

LEAK = -2.25
"""The leak that keeps values finite under any policy, as an exponent for `Precision.power`."""
TRAPPED = 1.75
"""Likewise, the time past which a state counts as unable to reach its anchor."""
RARE = 10_000
"""An anchor is ill chosen when its visits are this many times rarer than the average state's."""

_LEAK, _TRAPPED, _EPS = DOUBLE.power(LEAK), DOUBLE.power(TRAPPED), DOUBLE.eps
_SWEEPS = 4
"""The most sweeps between evaluations, one of which costs about as much."""
_MOST_ROUNDS = 40
_CHUNK = 3 * 10**6


class _Policy(NamedTuple):
    """Scratch space for the chain of the current policy."""

    moves: PolicyRows
    blocks: SCCs
    search: Ints
    work: Workspace
    tape: Factorization


@leaf
def _factor(
    rows: SparseRows, members: Ints, now: SolverIterate, policy: _Policy
) -> tuple[int, int]:
    """Eliminate the chosen rows of `members`. Return the tape's length and the number of blocks."""
    moves, (label, order, bounds, closed), search = policy.moves, policy.blocks, policy.search
    anchor, size = now.anchor[now.group[members[0]]], len(members)
    for state in members:
        at, pair = unsigned(state), now.choice[unsigned(state)]
        moves.begin[at], search[0, at] = rows.indptr[unsigned(pair)], 0
        moves.end[at] = rows.indptr[unsigned(pair + (state != anchor))]
        size += moves.end[at] - moves.begin[at]
    count = tarjan(moves.begin, moves.end, moves.indices, members, policy.blocks, search)
    blocks = SCCs(label, order, bounds[: count + 1], closed)
    length = factorize(moves, blocks, _LEAK, policy.work, policy.tape, 60 * size + 300_000)
    for state in members:
        label[unsigned(state)] = -1
    return length, count


@leaf
def _solve(
    reward: Floats,
    members: Ints,
    now: SolverIterate,
    tape: Factorization,
    length: int,
    x: Floats,
    paid: bool,
) -> None:
    """The expected surplus, or else time, until the anchor. `x` is known outside `members`."""
    own = now.group[members[0]]
    anchor, gain = now.anchor[own], now.gain[own]
    for state in members:
        step = reward[unsigned(now.choice[unsigned(state)])] - gain if paid else 1
        x[unsigned(state)] = step if state != anchor else 0
    solve_factored(tape, length, x, length < 0)


@leaf
def improvement(number: int) -> int:
    """How to improve the policy in a given round.

    Sweeps that update the bias carry news far, but they favour the pairs that lead to the states
    swept first, and may move a threshold by only a few states a round. So Howard's step joins in.
    """
    return CHOOSE if number % 2 == 0 and number >= 2 else UPDATE


@leaf
def _best_closed_class(now: SolverIterate, blocks: SCCs, count: int, anchor: int) -> int:
    """A state of the policy's best closed class that lacks the anchor, or else the anchor."""
    best = anchor
    for block in range(count):
        state = blocks.order[blocks.bounds[block]]
        if blocks.closed[block] and state != anchor:
            best = state if best == anchor or now.bias[state] > now.bias[best] else best
    return best


@leaf
def _iterate(
    rows: SparseRows, reward: Floats, order: Ints, bounds: Ints, now: SolverIterate,
    policy: _Policy,
    aim: float, stopped: bool,
) -> int:  # fmt: skip
    """Return how many blocks are done with when it is time for a pause, or -1 if one is costly."""
    visits = first = 0
    for block in range(len(bounds) - 1):
        cyclic = bounds[block + 1] - bounds[block] > 1
        more = stopped and not cyclic and block + 2 < len(bounds)
        if more and bounds[block + 2] - bounds[block + 1] == 1:
            continue  # One sweep solves a whole run of single states.
        members = order[bounds[first] : bounds[block + 1]]
        own, length, settled = now.group[members[0]], 0, False
        for number in range(_MOST_ROUNDS):
            if visits > _CHUNK:
                return first
            visits += len(members)
            if cyclic:
                length, count = _factor(rows, members, now, policy)
                if length < 0:
                    return -1
                for paid in range(stopped, 2):
                    x = now.bias if paid else now.time
                    _solve(reward, members, now, policy.tape, length, x, paid > 0)
                if not stopped:
                    anchor = now.anchor[own]
                    surplus = reward[now.choice[anchor]] - now.gain[own]
                    surplus += drift(rows, now.choice[anchor], now.bias, anchor)[0]
                    cycle = shift_gain(rows, members, now, surplus)
                    lure = _best_closed_class(now, policy.blocks, count, anchor)
                    if lure != anchor and (cycle > _TRAPPED or now.bias[lure] > aim / _LEAK / 8):
                        now.anchor[own] = lure
                        continue
                    if cycle > RARE * len(members):
                        break
            mode = improvement(number) if cyclic else TIMED
            for turn in range(1 if mode == CHOOSE else _SWEEPS):
                changes, moved, _ = sweep(rows, reward, members, now, mode, aim, _EPS)
                close = moved <= aim / 2 and not (changes and mode == CHOOSE)
                settled = not cyclic or close or (turn == 0 and not changes)
                if settled or not changes:
                    break
            if settled:
                break
        if stopped and length:
            _solve(reward, members, now, policy.tape, length, now.time, not stopped)
        first = block + 1
    return first


def iterate_policies(
    rows: SparseRows, reward: Floats, order: Ints, bounds: Ints, now: SolverIterate, aim: float,
    stopped: bool,
) -> bool:  # fmt: skip
    """Improve `now` in place, and tell whether every block was cheap enough to eliminate."""
    n = len(order)
    ints, search = np.empty((5, n + 1), np.int64), np.empty((6, n), np.int32)
    search[0], ints[0], ints[2, 0] = n + 1, -1, 0
    blocks = SCCs(ints[0, :n], ints[1], ints[2], np.empty(n, np.bool_))
    room = 8 * (len(rows.data) * n // len(reward) + n) + min(n * n, 30_000)
    moves = PolicyRows(ints[3], ints[4], rows.indices, rows.data)
    policy = _Policy(moves, blocks, search, *allocate(n, room, np.float64))
    for _ in range(1 + _MOST_ROUNDS * n // _CHUNK):
        problem = rows, reward, order, bounds, now, policy, aim, stopped
        done = run_interruptibly(policy.work.counters, 8 * room, _iterate, *problem)
        if done in (-1, len(bounds) - 1):
            return done >= 0
        bounds = bounds[done:]
    return True
