"""Intervals for a gain, and for a difference of gains, by the delta method.

Let a policy have the bias h and play each pair a share d of the time in the empirical model. To
first order (Schweitzer 1968; for estimation, Liao, Klasnja and Murphy 2021), the error of its
empirical gain is a sum over the rows of the log,

    error = sum of d[pair] / N[pair] * (y - E y),    y = reward + h[next_state].

A normal interval from the variance of that sum misses outcomes that are rare and large. So each
end is a score bound, as in Wilson's interval for a proportion. It lies at the distance x with

    x**2 = z**2 * (variance + x * leverage),

where `leverage` is the most that one more row could move the estimate that way. In a single pair,
that row may be as extreme as any row of the pair's state. In all the pairs of an action together,
it may pay any reward in the range, and change the bias by as much as any step in the log does.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.chains.chain import chain_of
from cesaro.chains.evaluation import chain_values, class_masses
from cesaro.estimation.delayed_effects import delayed_margins
from cesaro.estimation.effects import Effects, batchings, centred
from cesaro.estimation.sample import ENOUGH_ROWS, AdjustedSample
from cesaro.estimation.standardization import standardizations
from cesaro.estimation.unseen import unseen_margins
from cesaro.estimation.within_groups import reaction_margins, within_group_margins

_RESTART = 1e-9
"""With several closed classes, restarts at this rate weigh each by the chance of reaching it."""
MAX_UNKNOWN_SHARE = 0.25
"""A policy that may spend more of its time on unknown pairs gets no estimate."""


class Interval(NamedTuple):
    """An estimate, or NaN if there is none, and the ends of its interval."""

    estimate: float
    low: float
    high: float

    def times(self, unit: float) -> "Interval":
        """The interval in other units."""
        return Interval(*(unit * it for it in self))


class Evaluation(NamedTuple):
    """A policy in the empirical model.

    Attributes:
        gain: Its gain from the sample's start.
        bias: h, per state.
        occupancy: d, per pair.
        known: The pairs whose rows were used. See `completed_model`.
        unknown_share: The share of time that it may spend on the other pairs.
        margins: How far the gain may lie below and above, for reasons other than sampling error:
            unknown pairs, and closed classes that the start does not reach.
    """

    gain: float
    bias: Floats
    occupancy: Floats
    known: Bools
    unknown_share: float
    margins: Floats


def completed_model(sample: AdjustedSample, weights: Floats) -> tuple[Any, Floats, Bools]:
    """The transitions and the reward of every pair, and which pairs are known.

    A pair is unknown if it has no row, or if the policy `weights` plays it in a closed class with
    few rows. It is given the log's mean reward, and leads to the log's most visited state.
    """
    spaces, known = sample.spaces, sample.visits > 0

    def transitions() -> Any:
        unknown = np.flatnonzero(~known)
        entries = np.ones(len(unknown)), (unknown, np.full(len(unknown), _most_visited(sample)))
        filled = sparse.csr_array(entries, sample.frequencies.shape)
        return sparse.diags_array(1.0 * known) @ sample.frequencies + filled

    rows, mix = transitions(), sample.mixing_matrix(weights)
    played = np.bincount(spaces.pair_state, sample.visits * (weights > 0))
    trapped = np.zeros(spaces.n_states, bool)
    for members in chain_of(mix @ rows, np.zeros(spaces.n_states)).closed_classes:
        trapped[members] = played[members].sum() < sample.enough
    if trapped.any():
        known &= ~(trapped[spaces.pair_state] & (weights > 0))
        rows = transitions()
    return rows, np.where(known, sample.mean_reward, sample.reward.mean()), known


def evaluate_policy(sample: AdjustedSample, weights: Floats) -> Evaluation:
    """Evaluate the policy that plays each pair with the probability `weights`.

    An unknown pair may loop until the policy plays a known one, for 30 steps at most.
    """
    spaces, mix = sample.spaces, sample.mixing_matrix(weights)
    rows, reward, known = completed_model(sample, weights)
    chain = chain_of(mix @ rows, mix @ reward)
    gains, bias = chain_values(chain)
    if len(chain.closed_classes) > 1:
        n = spaces.n_states
        entries = np.full(n, _RESTART), (np.arange(n), np.full(n, sample.start))
        restarts = sparse.csr_array(entries, (n, n))
        chain = chain_of((1 - _RESTART) * chain.transitions + restarts, chain.reward)
        bias = chain_values(chain).bias
    gain, occupancy = float(gains[sample.start]), class_masses(chain)[spaces.pair_state] * weights

    unknown = occupancy * ~known
    share = float(unknown @ (1 / np.maximum(mix @ known, 1 / ENOUGH_ROWS))[spaces.pair_state])
    jumps = _successor_range(sample, bias) - bias[_most_visited(sample)]
    margins = share * sample.distances_to_range + np.maximum(jumps * [[-1], [1]], 0) @ unknown
    margins += gain - gains.min(), gains.max() - gain
    return Evaluation(gain, bias, occupancy, known, share, margins)


def pair_errors(sample: AdjustedSample, bias: Floats) -> Floats:
    """The standard error of each pair's mean of ``reward + bias[next_state]``."""
    residuals = _residuals(sample, sample.reward + bias[sample.next_state])
    squares = sample.visits * sample.pair_means(residuals**2) + _pooled(sample, residuals)
    errors: Floats = np.sqrt(squares) / np.maximum(sample.visits, 1)
    return errors


class Linearization(NamedTuple):
    """An estimate, with the first-order terms of its error.

    Attributes:
        estimate: A gain, or a difference of two. It is NaN if the rows show too little.
        weights: The weight of each row's reward in the estimate.
        scores: Each row's term in the error.
        variance: That of any further, independent error.
        skew: z**2 * leverage, downwards and upwards.
        missing: How far the rows that the log lacks could move it down and up.
        margins: How far the truth may lie below and above for other reasons.
    """

    estimate: float
    weights: Floats
    scores: Floats
    variance: float
    skew: Floats
    missing: Floats
    margins: Floats


def gain_interval(sample: AdjustedSample, policy: Evaluation, delta: float) -> Interval:
    """The gain of a policy that was not chosen on this sample."""
    least, most = sample.reward_range
    if policy.unknown_share > MAX_UNKNOWN_SHARE:
        return Interval(np.nan, least, most)
    linear = linearized_gain(sample, policy, delta)
    linear = linear._replace(
        margins=sum(allowances(sample, linear, delta).values(), linear.margins)
    )
    return Interval(*np.clip(interval_of(sample, linear, delta), least, most).tolist())


def linearized_gain(sample: AdjustedSample, policy: Evaluation, delta: float) -> Linearization:
    """A policy's gain."""
    term = _Term(policy.occupancy * policy.known, policy.bias, paid=True)
    return _linearize(sample, policy.gain, [term], delta)._replace(margins=policy.margins)


def difference(
    sample: AdjustedSample, policy: Evaluation, baseline: Evaluation, delta: float
) -> Linearization:
    """A policy's gain less a baseline's."""
    new, old = policy.occupancy * policy.known, baseline.occupancy * baseline.known
    terms = [
        _Term(new - old, policy.bias, paid=True),
        _Term(old, policy.bias - baseline.bias, paid=False),
    ]
    shown = max(policy.unknown_share, baseline.unknown_share) <= MAX_UNKNOWN_SHARE
    linear = _linearize(sample, policy.gain - baseline.gain if shown else np.nan, terms, delta)
    return linear._replace(margins=policy.margins + baseline.margins[::-1])


def allowances(sample: AdjustedSample, linear: Linearization, delta: float) -> dict[str, Floats]:
    """How much further down and up than `interval_of` the truth may lie, by its cause."""
    linear = linear._replace(estimate=0.0, margins=np.zeros(2))
    _, low, high = interval_of(sample, linear, delta)
    of_pairs = sample.visits * sample.pair_means(linear.weights)
    groups = within_group_margins(sample, linear.weights, linear.scores, delta)
    radii, uptake = np.array([-low, high]) + groups, np.zeros(2)
    for factors in standardizations(sample, linear.scores):
        scores, shift = factors * linear.scores, float((factors - 1) @ linear.scores)
        _, low, high = interval_of(sample, linear._replace(estimate=shift, scores=scores), delta)
        uptake = np.maximum(uptake, [-low, high] - radii)
    return {
        "unseen": unseen_margins(sample, of_pairs),
        "groups": groups,
        "uptake": uptake,
        "reaction": reaction_margins(sample, linear.weights),
        "delays": delayed_margins(sample, linear.weights, radii, delta),
        "gaps": linear.missing,
    }


def interval_of(
    sample: AdjustedSample, linear: Linearization, delta: float, variance: float = 0.0
) -> Interval:
    """The interval of an estimate. `variance` is that of any further, independent error."""
    z, weights, scores = -special.ndtri(delta / 2), linear.weights, linear.scores
    independent, total = float(scores @ scores), weights.sum() / len(weights)
    for effects in sample.effects:
        variance += _adjustment_variance(sample, effects, weights, delta)
        # A gain, unlike a difference, is also as uncertain as the mean of the effects.
        scores = scores + total * effects.of_row
    spreads = [batch_spread(it, scores, independent, delta) for it in sample.groupings]
    spread = z * z * (variance + linear.variance) + max([z * z * independent, *spreads])
    down, up = linear.skew / 2 + np.hypot(linear.skew / 2, spread**0.5) + linear.margins
    return Interval(linear.estimate, float(linear.estimate - down), float(linear.estimate + up))


class _Term(NamedTuple):
    """The sum over pairs of `weight` times the mean of ``paid * reward + bias[next_state]``."""

    weight: Floats
    bias: Floats
    paid: bool


def _linearize(
    sample: AdjustedSample, estimate: float, terms: list[_Term], delta: float
) -> Linearization:
    """The error of a sum of terms, of which only the first is paid."""
    z, visits = -special.ndtri(delta / 2), np.maximum(sample.visits, 1)
    state, variance = sample.spaces.pair_state, 0.0
    scores, reach = np.zeros(len(sample.pair)), np.zeros((2, 2, sample.spaces.n_pairs))
    missing = np.zeros(2)
    for weight, bias, paid in terms:
        target = paid * sample.reward + bias[sample.next_state]
        means, per_row = sample.pair_means(target), weight / visits
        residuals = target - means[sample.pair]
        scores += per_row[sample.pair] * residuals
        variance += float(per_row @ per_row) * _pooled(sample, residuals)
        in_state = _state_extremes(sample, target)[:, state]
        anywhere = paid * np.array(sample.reward_range)[:, None] + _successor_range(sample, bias)
        shifts = weight * (np.array([in_state, anywhere]) - means)
        reach += np.maximum(np.stack([-shifts.min(axis=1), shifts.max(axis=1)], axis=1), 0)
        if paid and sample.dropped is not None:
            # Lost last rows may be the whole of either tail, so the other gives their size too.
            size = np.abs(in_state - means).max(axis=0)
            missing += np.abs(weight) @ (size * sample.dropped / (sample.dropped + visits))
    # A pair's mean can move no further than its most extreme outcome.
    of_pairs = (reach[0] * np.minimum(z * z / visits, 1)).max(axis=1)
    skew = np.maximum(of_pairs, [z * z * sample.per_action_row(it) for it in reach[1]])
    weights = (terms[0].weight / visits)[sample.pair]
    if sample.missing is not None:  # A state's missing rows may all be the worst of one pair.
        moved = reach[0] * sample.missing[state] / (sample.missing[state] + visits)
        missing += np.maximum.reduceat(moved, sample.spaces.state_ptr[:-1], axis=1).sum(axis=1)
    return Linearization(estimate, weights, scores, variance, skew, missing, np.zeros(2))


def _state_extremes(sample: AdjustedSample, values: Floats) -> Floats:
    """The least and the greatest of one value per row in each state, or 0 if it has no row."""
    state = sample.spaces.pair_state[sample.pair]
    extremes = np.zeros((2, sample.spaces.n_states))
    extremes[0][state] = values
    extremes[1] = extremes[0]
    np.minimum.at(extremes[0], state, values)
    np.maximum.at(extremes[1], state, values)
    return extremes


def _adjustment_variance(
    sample: AdjustedSample, effects: Effects, weights: Floats, delta: float
) -> float:
    """The variance that subtracting the effects adds to a weighted sum of the rewards."""
    exposure = effects.indicators.T @ weights
    errors = effects.covariance_times(exposure)
    # A season may also turn inside a stretch. That matters where the rows' net weights are not
    # well mixed, as when the policy changes at the turn. Their running sum then strays further
    # than chance allows (Kolmogorov's test, at 4%), and is charged a jump of two deviations.
    strays, turns, jump = 0.0, 0, effects.of_row.var()
    if sample.stretch is not None and sample.stretch.any():
        shifts = _residuals(sample, effects.indicators @ errors) * effects.precision / len(weights)
        for rows in np.split(weights - shifts, np.flatnonzero(np.diff(sample.stretch)) + 1):
            stray = np.max((rows - rows.mean()).cumsum() ** 2)
            if stray > 2 * rows @ rows:
                strays, turns = strays + stray, turns + 1
        # The fit may have credited a part of each jump to the actions. As in a score test, the
        # jumps are also measured as if the actions were equal.
        raw = centred(sample.spaces.pair_state[sample.pair], sample.reward + effects.of_row)
        jump = max(jump, (raw - centred(sample.stretch, raw)).var())
        # Turns are few (Student), and the policy was chosen among the actions (Bonferroni).
        n_actions = len(np.unique(sample.spaces.actions[sample.visits > 0]))
        t = special.stdtrit(max(turns - n_actions + 1, 4), delta / 2 / n_actions)
        jump *= (t / special.ndtri(delta / 2)) ** 2
    return float(exposure @ errors + 4 * jump * strays)


def batch_spread(group: Ints, scores: Floats, independent: float, delta: float) -> float:
    """The squared half-width by the method of batch means, or 0 if the rows look independent.

    `independent` is the variance that the total of the scores would have if the rows were
    independent. A chi-squared test compares it with the variance of their sums over batches.
    Batches that are too short understate it. So where it still grows with their length, the last
    increase is added once more, after the lugsail estimator (Vats and Flegal 2022; unchecked).
    """
    spread, finer, sums = 0.0, np.inf, np.bincount(group, scores)
    for batch in batchings(len(sums)):
        batches = np.bincount(batch, sums)
        variance, degrees = len(batches) * batches.var(ddof=1), len(batches) - 1
        if degrees * variance > special.chdtri(degrees, 0.02) * independent:
            extrapolated = variance + max(variance - finer, 0)
            spread = max(spread, special.stdtrit(degrees, delta / 2) ** 2 * extrapolated)
        finer = variance
    return spread


def _residuals(sample: AdjustedSample, values: Floats) -> Floats:
    """One value per row, less the mean of its pair."""
    return values - sample.pair_means(values)[sample.pair]


def _pooled(sample: AdjustedSample, residuals: Floats) -> float:
    """The variance within pairs. One row with this variance is added to each pair's own."""
    degrees = len(residuals) - int(np.count_nonzero(sample.visits))
    return float(residuals @ residuals) / max(degrees, 1)


def _successor_range(sample: AdjustedSample, bias: Floats) -> Floats:
    """For each pair, the least and the greatest bias that its successor is allowed to have.

    That is its state's bias, give or take the largest step in the log. A large step to or from a
    common state stands for a long stay elsewhere, such as an outage. If the log holds only k such
    stays, their true mean may be longer, as a 90% bound on the mean of k exponential times says.
    """
    source, target = sample.moves
    steps = np.abs(bias[target] - bias[source])
    common = sample.state_visits >= sample.state_visits.mean()
    near = steps * (common[source] | common[target])
    stays = max(sample.transition_counts.data[near >= near.max() / 2].sum() / 2, 1)
    excess = near.max() * (stays / special.gammaincinv(stays, 0.1) - 1)
    sides = np.array([[-1], [1]])
    ends = (bias[sample.spaces.pair_state] + sides * steps.max()).clip(bias.min(), bias.max())
    widened: Floats = ends + sides * excess
    return widened


def _most_visited(sample: AdjustedSample) -> int:
    """The most visited state."""
    return int(sample.state_visits.argmax())
