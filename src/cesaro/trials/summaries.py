"""What a trial knows of each cohort, in the user's own labels. `status` puts it into words."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro.trials._inference.conclusions import Conclusions, conclude
from cesaro.trials._inference.data import Lost, Outcomes, group_means
from cesaro.trials._inference.ranking import SURE
from cesaro.trials._storage.log import Key, TrialLog
from cesaro.trials.allocation import posterior_of
from cesaro.trials.cautions import cautions, obstacles

Interval = tuple[float, float, float]
"""The low end of a 90% interval, the estimate, and the high end."""

_DRAWS = 2000
_LOW_QUANTILE = 0.1


@dataclass(frozen=True)
class ActionSummary:
    """What is known about one action in one state.

    An advantage is the extra reward, in this season and all later ones, of taking the action once
    in place of another. A figure is None where the outcomes do not give it.

    Attributes:
        state, action: Their labels.
        best: Whether the best policy so far takes it.
        chance: The chance that it is the best in the long run. None while the state has no outcome.
        outcomes: The number of complete outcomes.
        mean_reward: Their plain mean reward, which depends on the seasons in which they fell.
        pending: The number of decisions that wait for their outcome.
        retired: Whether it is no longer recommended.
        adjusted_reward: The mean reward, with each season's effect replaced by the average one.
        spread, low_reward: The standard deviation and the 10% quantile of those rewards.
        over_control: Its advantage over the control, as (low, estimate, high).
        over_best: Its advantage over the best action so far, as (low, estimate, high).
    """

    state: str
    action: str
    best: bool
    chance: float | None
    outcomes: int
    mean_reward: float | None
    pending: int
    retired: bool = False
    adjusted_reward: float | None = None
    spread: float | None = None
    low_reward: float | None = None
    over_control: Interval | None = None
    over_best: Interval | None = None


@dataclass(frozen=True)
class StateSummary:
    """The best action so far in one state, and its advantages as (low, estimate, high)."""

    state: str
    action: str
    chance: float
    runner_up: str | None
    over_runner_up: Interval | None
    over_control: Interval | None


@dataclass(frozen=True)
class SeasonSummary:
    """One action in one state and season.

    Attributes:
        units: The number of units that got it, pending ones included.
        outcomes: The number of complete outcomes.
        adjusted_reward: Their mean reward, with the season's effect replaced by the average one.
    """

    season: str
    state: str
    action: str
    units: int
    outcomes: int
    adjusted_reward: float | None


@dataclass(frozen=True)
class Pending:
    """A decision that waits for its reward, its next state, or both."""

    unit: str
    season: str
    state: str
    action: str
    missing: str


@dataclass(frozen=True)
class Cohort:
    """One cohort's part of a `Status`. Rewards and losses are per unit and season.

    Attributes:
        name: Empty if its units were given no cohort.
        units: The number of its units.
        policy: The best action so far, in each state that has an outcome.
        long_run_reward: The policy's reward in seasons like those of the trial, as (low, estimate,
            high). It and the losses are None while a state that units have reached has no outcome.
        actions: Every action of every state.
        pending: The decisions that wait for their outcome.
        states: The policy's advantages, in each state that has an outcome.
        seasons: What each action got and earned in each season, in order of time.
        expected_loss: The long-run reward that is expected to be lost by adopting the policy now.
        loss_bound: The policy is within this much of the best one, with a chance of 95%.
        chance_within_margin: The chance that it is within the margin. None if there is no margin.
        chance_needed: The chance from which the trial can stop: 99% up to four randomized seasons,
            falling to 95% at twelve. None before the second.
        can_stop: Whether that chance is reached, and `seasons_short` is 0.
        randomized: The number of outcomes whose action the trial drew.
        cautions: Sentences on what may bias these figures.
        obstacles: While there is no verdict, sentences on what the outcomes cannot show and would
            change the choice, the weightiest first.
        seasons_short: The least number of further seasons before a verdict, so that a rare kind of
            season that would cost more than the margin has had time to occur. It falls if the
            lead grows.
    """

    name: str
    units: int
    policy: dict[str, str]
    long_run_reward: Interval | None
    actions: list[ActionSummary]
    pending: list[Pending]
    states: list[StateSummary] = field(default_factory=list)
    seasons: list[SeasonSummary] = field(default_factory=list)
    expected_loss: float | None = None
    loss_bound: float | None = None
    chance_within_margin: float | None = None
    chance_needed: float | None = None
    can_stop: bool = False
    randomized: int = 0
    cautions: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    seasons_short: int = 0


def summarize(
    log: TrialLog, name: str, units: int, keys: list[Key], lost: Lost, margin: float | None
) -> Cohort:
    """Analyse one cohort, whose decisions are `keys`, in the order of `TrialLog.by_cohort`."""
    outcomes, n_pending = log.outcomes(keys)
    posterior = posterior_of(log.design, outcomes, lost, log.seed, _DRAWS)
    found = conclude(log.design, posterior) if posterior else None
    adjusted = posterior.adjusted_rewards if posterior else np.zeros(0)
    actions = _actions(log, outcomes, adjusted, n_pending, found)
    states = [
        StateSummary(
            state=actions[best].state,
            action=actions[best].action,
            chance=float(found.chance[best]),
            runner_up=actions[rival].action if rival >= 0 else None,
            over_runner_up=_interval(lead),
            over_control=actions[best].over_control,
        )
        for found in ([found] if found else [])
        for best, rival, lead in zip(found.best, found.runner_up, found.over_runner_up, strict=True)
        if best >= 0
    ]
    long_run = _interval(found.long_run_reward) if found else None
    known = found if long_run else None
    can_stop = known is not None and margin is not None and known.can_stop(margin)
    settled = can_stop or (margin is None and all(it.chance >= SURE for it in states))
    n_overdue = len(lost.overdue(outcomes).pair)
    return Cohort(
        name,
        units,
        policy={it.state: it.action for it in states},
        long_run_reward=long_run,
        actions=actions,
        pending=_pending(log, keys),
        states=states,
        seasons=_seasons(log, keys, outcomes, adjusted),
        expected_loss=known.expected_loss if known else None,
        loss_bound=known.loss_bound if known else None,
        chance_within_margin=known.chance_within(margin) if known and margin is not None else None,
        chance_needed=found.chance_needed if found else None,
        can_stop=can_stop,
        randomized=int(outcomes.randomized.sum()),
        cautions=cautions(log, keys, posterior, n_overdue) if posterior else [],
        obstacles=obstacles(log, posterior) if posterior and not settled else [],
        seasons_short=found.reversal.seasons_short(margin) if found and margin is not None else 0,
    )


def _interval(values: Floats) -> Interval | None:
    """The array ``[low, estimate, high]`` as a tuple, or None if there is no estimate."""
    low, estimate, high = values.tolist()
    return None if np.isnan(estimate) else (low, estimate, high)


def _actions(
    log: TrialLog, outcomes: Outcomes, adjusted: Floats, pending: Ints, found: Conclusions | None
) -> list[ActionSummary]:
    design, summaries = log.design, []
    counts = np.bincount(outcomes.pair, minlength=design.n_pairs)
    means = group_means(outcomes.pair, outcomes.reward, design.n_pairs)
    by_pair = np.split(adjusted[outcomes.pair.argsort()], sizes_to_indptr(counts)[1:-1])
    for pair, (labels, own) in enumerate(zip(log.choices.labels, by_pair, strict=True)):
        compared = found if found and found.best[design.state[pair]] >= 0 else None
        low = np.quantile(own, _LOW_QUANTILE) if len(own) > 1 else None
        summary = ActionSummary(
            *labels,
            best=compared is not None and bool(compared.best[design.state[pair]] == pair),
            chance=float(compared.chance[pair]) if compared else None,
            outcomes=len(own),
            mean_reward=float(means[pair]) if len(own) else None,
            pending=int(pending[pair]),
            retired=not design.offered[pair],
            adjusted_reward=float(own.mean()) if len(own) else None,
            spread=math.hypot(*(own - own.mean())) / math.sqrt(len(own) - 1)
            if len(own) > 1
            else None,
            low_reward=None if low is None else float(np.clip(low, *design.reward_range)),
            over_control=_interval(compared.over_control[pair]) if compared else None,
            over_best=_interval(compared.behind_best[pair]) if compared else None,
        )
        summaries.append(summary)
    return summaries


def _pending(log: TrialLog, keys: list[Key]) -> list[Pending]:
    fields = ["reward"] if log.choices.only_state else ["reward", "next_state"]
    pending = []
    for key in keys:
        if not (it := log.decisions[key]).complete:
            missing = " and ".join(name for name in fields if getattr(it, name) is None)
            pending.append(Pending(*key, it.state, it.action, missing.replace("_", " ")))
    return pending


def _seasons(
    log: TrialLog, keys: list[Key], outcomes: Outcomes, adjusted: Floats
) -> list[SeasonSummary]:
    number = log.positions
    units = Counter((number[key[1]], log.choices.pairs[log.decisions[key][:2]]) for key in keys)
    n_pairs, names = log.design.n_pairs, list(number)
    cells = np.array(sorted(season * n_pairs + pair for season, pair in units), np.int64)
    cell = cells.searchsorted(outcomes.season * n_pairs + outcomes.pair)
    counts = np.bincount(cell, minlength=len(cells)).tolist()
    means = group_means(cell, adjusted, len(cells)).tolist()
    return [
        SeasonSummary(names[at], *log.choices.labels[pair], units[at, pair], n, mean if n else None)
        for (at, pair), n, mean in zip(sorted(units), counts, means, strict=True)
    ]
