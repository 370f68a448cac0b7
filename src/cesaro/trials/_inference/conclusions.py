"""What a trial reports: the best policy, how sure it is, and what stopping now would cost.

Four safeguards keep these figures honest.

- The pooled prior shrinks the lead of an action that was merely lucky (the winner's curse). It
  gives the estimate of the long-run reward.
- Pooling can also shrink a lead that is real. So an advantage is estimated midway between the
  pooled and the wide prior, an interval spans those of both, and the loss from stopping is the
  larger of the two.
- Chances allow for a tie, and so for looking after every season: see `ranking`.
- Chances, intervals and losses include what the outcomes cannot show: see `Posterior.doubts`.
"""

from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.trials._inference.data import Design, first_maximum
from cesaro.trials._inference.posterior import POOLED, WIDE, Posterior
from cesaro.trials._inference.ranking import SURE
from cesaro.trials._inference.unseen import Reversal

_TAILS = 0.05, 0.95


class Conclusions(NamedTuple):
    """Estimates in reward units. An interval is (low, estimate, high), with a 90% chance.

    An advantage is the extra reward, in this season and all later ones, of taking one action once
    in place of another, and the best policy afterwards.

    Attributes:
        best, runner_up: For each state, its two likeliest best pairs of those tested, or -1.
        chance: For each pair, the chance that it is the best of its state in the long run.
        over_runner_up: For each state, the interval of the best pair's advantage, or NaN.
        over_control: For each pair, the interval of its advantage over the control, or NaN.
        behind_best: For each pair, the interval of its advantage over the best pair, or NaN.
        long_run_reward: The interval of the policy's gain, or NaN while units have reached a
            state that has no outcome.
        losses: Draws of the optimal gain less the policy's, as ``[prior, draw]``.
        n_seasons: The number of seasons that have randomized outcomes.
        reversal: What a rare, unseen season could do in each state of the model.
    """

    best: Ints
    runner_up: Ints
    chance: Floats
    over_runner_up: Floats
    over_control: Floats
    behind_best: Floats
    long_run_reward: Floats
    losses: Floats
    n_seasons: int
    reversal: Reversal

    @property
    def expected_loss(self) -> float:
        """The long-run reward per unit and season that adopting the policy is expected to lose."""
        return float(self.losses.mean(axis=1).max())

    @property
    def loss_bound(self) -> float:
        """The least margin that the policy is within, with a chance of `SURE`."""
        drawn = float(np.quantile(self.losses, SURE, axis=1, method="higher").max())
        return max(drawn, self.reversal.loss_bound)

    def chance_within(self, margin: float) -> float:
        """The chance that the policy's gain is within `margin` of the optimal gain."""
        drawn = float((self.losses <= margin).mean(axis=1).min())
        return min(drawn, self.reversal.chance_within(margin))

    @property
    def chance_needed(self) -> float | None:
        """The chance of being within the margin from which the trial can stop, if it can at all.

        A few seasons may agree by luck, and each look is another opportunity for that. So, as in
        group-sequential trials, the bar starts high: 99% up to four seasons, then half a point less
        with each, down to `SURE`.
        """
        if self.n_seasons < 2:
            return None
        return max(1 - max(self.n_seasons - 2, 2) / 200, SURE)

    def can_stop(self, margin: float) -> bool:
        """Whether the policy is within `margin` of the best, with the chance that is needed."""
        if self.chance_needed is None or np.isnan(self.long_run_reward[1]):
            return False
        return self.chance_within(margin) >= self.chance_needed


def conclude(design: Design, posterior: Posterior) -> Conclusions:
    """Summarize a posterior, in the numbers of the whole trial's `design`."""
    part, tested = posterior.design, posterior.tested
    values = np.array([posterior.optimum(prior).action_value for prior in (POOLED, WIDE)])
    values *= posterior.unit
    chance, (_, best, runner_up, contested) = posterior.chance, posterior.ranking
    # The doubts may make another action the likeliest rival.
    order = np.where(tested, chance, -1.0)
    order[best] = -1
    order[runner_up] += 1e-9
    runner_up = np.where(contested, first_maximum(order, part.state_ptr), runner_up)
    lead = values[..., best] - values[..., runner_up]
    is_control = tested & (part.action == part.control)
    control = first_maximum(is_control * 1.0, part.state_ptr)[part.state]
    losses, gains = posterior.gains(best)
    long_run = (posterior.unit * _interval(gains, 0)).clip(*design.reward_range)

    def spread(found: Floats | Ints, known: object, fill: float, by_state: bool = False) -> Floats:
        """Place the model's entries among the trial's, with `fill` for those not known."""
        places = design.state[posterior.pairs[best]] if by_state else posterior.pairs
        whole = np.full((design.n_states if by_state else design.n_pairs, *found.shape[1:]), fill)
        whole[places[known]] = found[known]  # type: ignore[call-overload]
        return whole

    return Conclusions(
        best=spread(posterior.pairs[best], tested[best], -1, True).astype(np.int64),
        runner_up=spread(posterior.pairs[runner_up], contested, -1, True).astype(np.int64),
        chance=spread(chance, posterior.compared, np.nan),
        over_runner_up=spread(_interval(lead), contested, np.nan, True),
        over_control=spread(
            _interval(values - values[..., control]), tested & is_control[control], np.nan
        ),
        behind_best=spread(_interval(values - values[..., best[part.state]]), tested, np.nan),
        long_run_reward=long_run if posterior.compared.all() else np.full(3, np.nan),
        losses=(posterior.unit * losses).clip(0, design.width),
        n_seasons=posterior.n_seasons,
        reversal=posterior.reversal._replace(loss=posterior.unit * posterior.reversal.loss),
    )


def _interval(draws: Floats, unpooled: float = 0.5) -> Floats:
    """Credible intervals from ``draws[prior, draw, ...]``, with (low, estimate, high) last.

    Each interval covers those of both priors. The estimate is the pooled prior's median, moved
    toward the wide prior's by the share `unpooled`.
    """
    ordered, last = np.sort(draws, axis=1), draws.shape[1] - 1
    low = ordered[:, int(_TAILS[0] * last)].min(axis=0)
    high = ordered[:, last - int((1 - _TAILS[1]) * last)].max(axis=0)
    pooled, wide = ordered[:, [last // 2, (last + 1) // 2]].mean(axis=1)
    # Pooling may shrink a difference to 0, but not reverse it.
    estimate = np.where(np.sign(pooled) == np.sign(wide), pooled, 0)
    estimate += unpooled * (wide - estimate)
    return np.stack([low, estimate.clip(low, high), high], -1)
