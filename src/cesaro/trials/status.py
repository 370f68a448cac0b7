"""Where a trial stands, in the user's own words."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cesaro._util import text
from cesaro._util.progress import progress_bar
from cesaro._util.tables import Section, as_text
from cesaro._util.text import counted
from cesaro.trials._storage.log import Decision, TrialLog
from cesaro.trials.posterior import sample_posterior
from cesaro.trials.wording import rounded

SETTLED = 0.95
"""The chance of being best from which an action is no longer listed as uncertain."""

_LISTED = 10


@dataclass(frozen=True)
class ActionSummary:
    """What is known about one action in one state.

    Attributes:
        state, action: Their labels.
        best: Whether the best policy so far takes it.
        chance: The chance that it is the best in the long run. None while the state has no outcome.
        outcomes: The number of complete outcomes.
        mean_reward: Their mean reward, or None. The action's effect on later seasons is not in it.
        pending: The number of decisions that wait for their outcome.
    """

    state: str
    action: str
    best: bool
    chance: float | None
    outcomes: int
    mean_reward: float | None
    pending: int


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
    """One cohort's part of a `Status`.

    Attributes:
        name: Empty if its units were given no cohort.
        units: The number of its units.
        policy: The best action so far, in each state that has an outcome.
        long_run_reward: The policy's reward per unit and season, as the 5%, 50% and 95% points of
            its posterior. None while some state that units have reached has no outcome.
        actions: Every action of every state.
        pending: The decisions that wait for their outcome.
    """

    name: str
    units: int
    policy: dict[str, str]
    long_run_reward: tuple[float, float, float] | None
    actions: list[ActionSummary]
    pending: list[Pending]

    def describe(self, everything: bool = False) -> str:
        """The cohort as text. Long lists are cut short, unless `everything` is asked for."""
        outcomes = sum(it.outcomes for it in self.actions)
        title = (
            f"{f'Cohort {self.name}' if self.name else 'In all'}: {counted(self.units, 'unit')}, "
            f"{counted(outcomes, 'outcome')}, {len(self.pending):,} pending"
        )
        by_state = defaultdict(list)
        for standing in self.actions:
            by_state[standing.state].append(standing)
        sections = [Section(title, [], note="No outcome is complete, so every action is in doubt.")]
        if self.policy:
            doubts = [it for state, own in by_state.items() if (it := _doubt(state, own))]
            uncertain = _listing("Still uncertain", _cut(doubts, everything))
            sections = [Section(title, []), self._policy_section(by_state), uncertain]
        return as_text([*sections, _listing("Pending", self._pending_lines(everything))])

    def _policy_section(self, by_state: dict[str, list[ActionSummary]]) -> Section:
        rows = []
        for best in filter(lambda it: it.best, self.actions):
            means = (
                f"{it.action} {rounded(it.mean_reward)} ({it.outcomes:,})"
                for it in by_state[best.state]
                if it.mean_reward is not None
            )
            rows.append([best.state, best.action, _percent(best.chance), ", ".join(means)])
        note = "Its long-run reward is unknown, as units have reached states with no outcome yet."
        if self.long_run_reward:
            low, middle, high = map(rounded, self.long_run_reward)
            note = (
                f"In the long run it earns about {middle} per unit and season "
                f"(90% chance: {low} to {high})."
            )
        heads = ["State", "Action", "Chance it is best", "Mean reward (outcomes)"]
        return Section("Best policy so far", rows, heads, note)

    def _pending_lines(self, everything: bool) -> list[str]:
        groups = defaultdict(list)
        for it in self.pending:
            groups[it.season, it.missing].append(it.unit)
        lines = []
        for (season, missing), units in groups.items():
            shown = ", ".join(_cut(units, everything))
            lines.append(f"Season {season}, waiting for the {missing} of {shown}")
        return lines


@dataclass(frozen=True, repr=False)
class Status:
    """A trial's settings and each of its cohorts. Printing it gives the report."""

    learner: str
    reward_range: tuple[float, float]
    choices: dict[str, list[str]]
    cohorts: list[Cohort]

    @property
    def heading(self) -> str:
        """The settings, in one line."""
        actions = {action for own in self.choices.values() for action in own}
        low, high = self.reward_range
        return (
            f"{counted(len(self.choices), 'state')}, {counted(len(actions), 'action')}, "
            f"rewards from {low:.15g} to {high:.15g}, learner {text.terminal(self.learner)}"
        )

    def describe(self, everything: bool = False) -> str:
        """The report. Long lists are cut short, unless `everything` is asked for."""
        parts = [cohort.describe(everything) for cohort in self.cohorts]
        parts = parts or ["Nothing has been recommended or recorded yet."]
        return "\n\n".join([f"A trial with {self.heading}.", *parts])

    def __repr__(self) -> str:
        return self.describe()


def status_of(log: TrialLog) -> Status:
    """Work out a trial's status."""
    sizes, decisions, pending = Counter(log.cohorts.values()), log.by_cohort(), defaultdict(list)
    for (unit, season), it in sorted(log.decisions.items(), key=lambda item: item[0][::-1]):
        if not it.complete:
            missing = [name for name in ("reward", "next_state") if getattr(it, name) is None]
            waits = " and ".join(missing).replace("_", " ")
            pending[log.cohorts[unit]].append(Pending(unit, season, it.state, it.action, waits))
    cohorts: list[Cohort] = []
    with progress_bar("weighing the evidence", len(sizes)) as report:
        for name in sorted(sizes):
            weighed = _weigh(log, decisions[name], lambda share: report(len(cohorts) + share))
            policy = {it.state: it.action for it in weighed[1] if it.best}
            cohorts.append(Cohort(name, sizes[name], policy, *weighed, pending[name]))
    return Status(log.learner, log.reward_range, log.choices.actions, cohorts)


def _weigh(
    log: TrialLog, decisions: list[Decision], report: Callable[[float], None]
) -> tuple[tuple[float, float, float] | None, list[ActionSummary]]:
    evidence, pending = log.knowledge(decisions)
    problem, best, long_run = log.problem, evidence.best_pairs(), None
    chances = np.zeros(problem.n_pairs)
    if evidence.visits.any():
        pairs = np.where(best < 0, problem.state_ptr[:-1], best)
        chances, gains = sample_posterior(evidence, pairs, np.random.default_rng(log.seed), report)
        if (best[evidence.successors] >= 0).all():
            low, middle, high = problem.unscaled(np.quantile(gains, [0.05, 0.5, 0.95])).tolist()
            long_run = low, middle, high
    means = problem.unscaled(evidence.reward_sum / evidence.visits.clip(1)).tolist()
    return long_run, [
        ActionSummary(
            *log.choices.labels[pair],
            best=bool(best[state] == pair),
            chance=float(chances[pair]) if best[state] >= 0 else None,
            outcomes=int(evidence.visits[pair]),
            mean_reward=means[pair] if evidence.visits[pair] else None,
            pending=int(pending[pair]),
        )
        for pair, state in enumerate(problem.pair_state.tolist())
    ]


def _doubt(state: str, own: list[ActionSummary]) -> str:
    best = next((it for it in own if it.best), None)
    if best is None:
        return f"{state}: no outcome yet"
    notes, others = [], [it for it in own if it is not best]
    if (best.chance or 0) < SETTLED:
        rival = max(others, key=lambda it: it.chance or 0)
        notes.append(f"{rival.action} may be the best instead ({_percent(rival.chance)})")
    if untested := [it.action for it in others if not it.outcomes]:
        notes.append(f"no outcome yet for {', '.join(untested)}")
    return f"{state}: {'; '.join(notes)}" if notes else ""


def _percent(chance: float | None) -> str:
    return "over 99%" if (chance or 0) > 0.99 else f"{chance:.0%}"


def _cut(items: list[str], everything: bool) -> list[str]:
    if everything or len(items) <= _LISTED + 1:
        return items
    return [*items[:_LISTED], f"and {len(items) - _LISTED:,} more (--all lists them)"]


def _listing(title: str, lines: list[str]) -> Section:
    return Section(title, [[line] for line in lines or ["Nothing."]])
