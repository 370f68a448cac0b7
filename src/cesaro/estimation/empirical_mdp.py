"""The empirical MDP of a log, without the rare pairs that would mislead a solver.

A solver seeks out whatever looks best, and among rare pairs that is mostly luck: one observed
self-loop with a good reward looks like a gain for ever. So if the optimum of the plain frequencies
plays a rare pair that a pessimistic optimum avoids, the rare pairs that the pessimistic optimum
does not play are left out. If it still spends much of its time on rare pairs, the model is refused.

A long stay in a state fills many rows, but is one event. So the model is also refused if a single
entry or exit more could move the optimal gain far.
"""

import numpy as np

from cesaro._util.arrays import Bools, Ints, row_indices, sizes_to_indptr
from cesaro.chains import evaluate
from cesaro.chains.chain import chain_of
from cesaro.chains.evaluation import chain_values, class_masses
from cesaro.errors import ModelError
from cesaro.estimation.delta_method import evaluate_policy, pair_errors
from cesaro.estimation.dependence import scaled
from cesaro.estimation.logs import TransitionLog, labels_of
from cesaro.model import MDP, policy_pairs
from cesaro.model.typed_labels import Labels
from cesaro.planning import solve

_CAUTION = 3.0
"""The standard errors by which the pessimistic optimum lowers the reward of a rare pair."""
_MAX_RARE_SHARE = 0.1
"""The share of its time that the optimum may spend on rare pairs."""
_MAX_LEVERAGE = 0.05
"""The share of the range of mean rewards by which one more row may move the optimal gain."""


def empirical_mdp(log: TransitionLog, states: Bools, enough: float) -> MDP:
    """The model of the rows within `states`. A pair with fewer than `enough` rows is rare."""
    rows = states[log.state] & states[log.next_state]
    plain, pairs = _frequencies(log, states, rows)
    if enough <= 1:
        return plain
    visits = np.bincount(log.pair[rows])
    model, played = plain, policy_pairs(plain, solve(plain).policy)
    if (rare := visits[pairs] < enough).any():
        sample = scaled(log)
        errors = pair_errors(sample, evaluate_policy(sample, sample.logged_policy).bias)[pairs]
        pessimistic = plain.replace(reward=plain.reward - _CAUTION * rare * errors * sample.unit)
        kept = ~rare
        kept[policy_pairs(plain, solve(pessimistic).policy)] = True
        if not kept[played].all():
            model, pairs = _frequencies(log, states, rows & np.isin(log.pair, pairs[kept]))
            played, rare = policy_pairs(model, solve(model).policy), rare[kept]
        on_rare = evaluate(model.replace(reward=1.0 * rare), model.actions[played]).gain
        if (share := on_rare @ model.start) > _MAX_RARE_SHARE:
            raise _mostly_luck(
                f"spend {share:.0%} of its time on pairs with fewer than {np.ceil(enough):.0f} "
                "rows each"
            )
    spread = np.ptp(model.reward)
    if spread and _leverage(model, played, visits[pairs]) > _MAX_LEVERAGE * spread:
        raise _mostly_luck("rest on states that the log enters or leaves only a few times")
    return model


def _leverage(model: MDP, played: Ints, visits: Ints) -> float:
    """How far one more row moves a policy's gain, if its change of bias is the model's largest."""
    rows = model.transitions
    chain = chain_of(rows[played], model.reward[played])
    bias = chain_values(chain).bias
    steps = bias[rows.indices] - bias[model.pair_state[row_indices(rows.indptr)]]
    return float(np.abs(steps).max() * (class_masses(chain) / visits[played]).max())


def _mostly_luck(cause: str) -> ModelError:
    return ModelError(
        f"the best policy of this log's model would {cause}, so its gain would be mostly luck; "
        "take improve() for a policy, value() for a gain, or observed_part(min_count=1) for the "
        "plain frequencies"
    )


def _frequencies(log: TransitionLog, states: Bools, rows: Bools) -> tuple[MDP, Ints]:
    """The observed frequencies and mean rewards in some rows, and the log's number of each pair."""
    spaces, size, number = log.spaces, int(states.sum()), states.cumsum() - 1
    keys, outcome, count = np.unique(
        log.pair[rows] * size + number[log.next_state[rows]], False, True, True
    )
    pairs, pair = np.unique(keys // size, return_inverse=True)
    state_ptr = sizes_to_indptr(np.bincount(number[spaces.pair_state[pairs]]))
    state_labels, pair_labels = labels_of(spaces)
    state_names = spaces.state_names or Labels(state_labels)
    pair_names = spaces.pair_names or Labels(pair_labels)
    timing = spaces.timing
    if timing and timing.durations is not None:
        timing = timing._replace(durations=timing.durations[pairs])
    low, high = log.reward_range or (log.reward.min(), log.reward.max())
    model = MDP.from_outcomes(
        state_ptr,
        pair,
        keys % size,
        count / np.bincount(pair, count)[pair],
        np.clip(np.bincount(outcome, log.reward[rows]) / count, low, high),
        actions=spaces.actions[pairs],
        start=np.arange(size) == number[log.state[states[log.state].argmax()]],
        reward_range=(low, high),
        state_labels=state_names.take(np.flatnonzero(states).tolist()),
        action_labels=pair_names.take(pairs.tolist()),
        timing=timing,
        grid_map=spaces.grid_map if states.all() else None,
        name="estimate",
    )
    return model, pairs
