"""Where a trial stands, as figures and in words."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from cesaro._util import text
from cesaro._util.progress import progress_bar
from cesaro._util.tables import Table, as_text, number
from cesaro._util.text import counted
from cesaro.trials._inference.data import SEASON_RISK
from cesaro.trials._inference.ranking import SURE
from cesaro.trials._storage.log import TrialLog
from cesaro.trials.summaries import ActionSummary, Cohort, Interval, summarize

_LISTED = 10
_LISTED_ACTIONS = 40


@dataclass(frozen=True, repr=False)
class Status:
    """A trial's settings and each of its cohorts. Printing it gives the report.

    Attributes:
        learner, reward_range, control, margin, season_risk: The settings.
        choices: The actions of each state.
        cohorts: What is known of each cohort.
    """

    learner: str
    reward_range: tuple[float, float]
    choices: dict[str, list[str]]
    cohorts: list[Cohort]
    control: str | None = None
    margin: float | None = None
    season_risk: float = SEASON_RISK

    @property
    def heading(self) -> str:
        """The settings, in one line."""
        actions = {action for own in self.choices.values() for action in own}
        low, high = self.reward_range
        control = f", control {self.control}" if self.control else ""
        return text.terminal(
            f"{counted(len(self.choices), 'state')}, {counted(len(actions), 'action')}, "
            f"rewards from {low:.15g} to {high:.15g}, learner {self.learner}{control}"
        )

    def describe(self, everything: bool = False) -> str:
        """The report. Long lists are cut short, unless `everything` is asked for."""
        parts = [as_text(self._tables(cohort, everything)) for cohort in self.cohorts]
        parts = parts or ["Nothing has been recommended or recorded yet."]
        return "\n\n".join(
            [f"A trial with {self.heading}.\n{assumption(self.season_risk)}", *parts]
        )

    def __repr__(self) -> str:
        return self.describe()

    def _tables(self, cohort: Cohort, everything: bool) -> list[Table]:
        outcomes = sum(it.outcomes for it in cohort.actions)
        title = (
            f"{f'Cohort {cohort.name}' if cohort.name else 'In all'}: "
            f"{counted(cohort.units, 'unit')}, {counted(outcomes, 'outcome')}, "
            f"{len(cohort.pending):,} pending"
        )
        pending = _listing("Pending", _pending_lines(cohort, everything))
        if not cohort.policy:
            note = "No action on offer has a complete outcome, so every action is in doubt."
            return [Table(title, [], note=note), pending]
        with_states = len(self.choices) > 1
        actions = actions_table(cohort, self.control, with_states)
        if not everything and len(actions.rows) > _LISTED_ACTIONS:
            note = f"And {len(actions.rows) - _LISTED_ACTIONS:,} more (--all lists them)."
            actions = actions._replace(rows=actions.rows[:_LISTED_ACTIONS], note=note)
        stopping = _listing("Whether to stop", stopping_lines(cohort, self.margin))
        scope = scope_lines(cohort, self.season_risk)
        obstacles = [_listing("What the outcomes cannot show", cohort.obstacles)]
        return [
            Table(title, []),
            policy_table(cohort, self.control, with_states),
            stopping._replace(warnings=cohort.cautions),
            *[_listing("Where this holds", scope)] * bool(scope),
            *obstacles * bool(cohort.obstacles),
            actions,
            _listing("Still uncertain", _cut(doubts(cohort, with_states), everything)),
            pending,
        ]


def status_of(log: TrialLog, margin: float | None) -> Status:
    """Analyse each cohort of a trial."""
    sizes, keys = Counter(log.cohorts.values()), log.by_cohort()
    lost = log.lost()
    cohorts: list[Cohort] = []
    with progress_bar("analysing", len(sizes)) as report:
        for name in sorted(sizes):
            cohorts.append(summarize(log, name, sizes[name], keys[name], lost[name], margin))
            report(len(cohorts))
    learner, control = log.settings.learner, log.settings.control
    risk = log.settings.season_risk
    return Status(learner, log.reward_range, log.choices.actions, cohorts, control, margin, risk)


def assumption(season_risk: float) -> str:
    """A sentence on what the season risk makes the trial assume."""
    if not season_risk:
        return "It is assumed that later seasons will be like those seen (season risk 0)."
    return (
        "It is assumed that later seasons reverse what the first few show in "
        f"{100 * season_risk:.3g}% of such trials (season risk {season_risk:.15g})."
    )


def policy_table(cohort: Cohort, control: str | None, with_states: bool) -> Table:
    """Each state's best action, and its advantages."""
    heads = ["State", "Action", "Chance it is best", "Runner-up", "Advantage over it"]
    rows = [
        [it.state, it.action, percent(it.chance), it.runner_up or "", signed(it.over_runner_up)]
        + ["" if it.action == control else signed(it.over_control)] * bool(control)
        for it in cohort.states
    ]
    note = "Its long-run reward is unknown, as units have reached states with no outcome yet."
    if cohort.long_run_reward:
        low, estimate, high = map(amount, cohort.long_run_reward)
        note = (
            f"In the long run it earns about {estimate} per unit and season "
            f"(90% chance: {low} to {high})."
        )
    heads += [f"Advantage over {control}"] * bool(control)
    first = 0 if with_states else 1
    return Table("Best policy so far", [row[first:] for row in rows], heads[first:], note)


def actions_table(cohort: Cohort, control: str | None, with_states: bool) -> Table:
    """Each action that has an outcome, with its rewards in an average season."""
    heads = ["State", "Action", "Outcomes", "Chance best", "Mean", "Spread", "1 in 10 below"]
    rows = [
        [
            it.state,
            it.action,
            f"{it.outcomes:,}",
            "retired" if it.retired else percent(it.chance),
            *map(amount, (it.adjusted_reward, it.spread, it.low_reward)),
        ]
        + ["" if it.action == control else signed(it.over_control)] * bool(control)
        for it in cohort.actions
        if it.outcomes
    ]
    heads += [f"Advantage over {control}"] * bool(control)
    first, title = 0 if with_states else 1, "Rewards in an average season"
    return Table(title, [row[first:] for row in rows], heads[first:], n_left=2 - first)


def stopping_lines(cohort: Cohort, margin: float | None, policy: str = "the policy") -> list[str]:
    """Sentences on the cost of stopping now, and the verdict on `policy` if there is a margin."""
    if cohort.expected_loss is None:
        return ["The trial should go on: units have reached states with no outcome yet."]
    cost = f"Stopping now is expected to lose {amount(cohort.expected_loss, 2)} per unit and season"
    if cohort.loss_bound:
        cost += f". With a chance of 95%, it loses at most {amount(cohort.loss_bound, 2)}."
    else:
        cost += ". With a chance of 95%, it loses nothing." if cohort.expected_loss else "."
    if margin is None:
        return [cost, "For a verdict, say what loss would not matter, with --margin."]
    within = (
        f"the chance that {policy} is within the margin of {margin:.15g} of the best is "
        f"{percent(cohort.chance_within_margin)}"
    )
    if cohort.can_stop:
        return [f"The trial can stop: {within}.", cost]
    if cohort.seasons_short:
        more = counted(cohort.seasons_short, "more season")
        needed = f", and at the present lead a verdict takes at least {more}"
    elif cohort.chance_needed:
        needed = f", short of the {100 * cohort.chance_needed:.3g}% that is needed at this stage"
    else:
        needed = ", but a verdict takes two randomized seasons"
    return [f"The trial should go on: {within}{needed}.", cost]


def scope_lines(cohort: Cohort, season_risk: float) -> list[str]:
    """Sentences on what a verdict or a chance of 95% does not cover. None, if there is neither."""
    if not (cohort.can_stop or any(it.runner_up and it.chance >= SURE for it in cohort.states)):
        return []
    seen = len({it.season for it in cohort.seasons if it.outcomes})
    allowance = "" if season_risk < SEASON_RISK else ", and allow for ordinary bad ones"
    return [
        f"The chances are for seasons like the {seen:,} on file{allowance}. They do not cover a "
        "rare, extreme season, or a change that does not show yet, such as a pest's resistance. "
        "Keep some units on the runner-up to see such a change.",
        "They are for units like these, and assume that an action does as well on all units as on "
        "some. It may not, if units share staff or a market, or affect neighbours that are not "
        "next to them in the list of units.",
    ]


def doubts(cohort: Cohort, with_states: bool) -> list[str]:
    """A line for each state whose best action is not sure."""
    by_state: dict[str, list[ActionSummary]] = defaultdict(list)
    for it in cohort.actions:
        by_state[it.state] += [it] * (not it.retired)
    lines = []
    for state, own in by_state.items():
        notes = []
        if (best := next((it for it in own if it.best), None)) is None:
            notes.append("no outcome yet")
        elif (best.chance or 0) < SURE:
            rivals = [it for it in own if it.outcomes and it is not best]
            for rival in sorted(rivals, key=lambda it: -(it.chance or 0))[:1]:
                notes.append(f"{rival.action} may be the best instead ({percent(rival.chance)})")
        if best and (untested := [it.action for it in own if not it.outcomes]):
            notes.append(f"no outcome yet for {', '.join(untested)}")
        lines += [f"{state}: " * with_states + "; ".join(notes)] * bool(notes)
    return lines


def _pending_lines(cohort: Cohort, everything: bool) -> list[str]:
    groups = defaultdict(list)
    for it in cohort.pending:
        groups[it.season, it.missing].append(it.unit)
    return [
        f"Season {season}, waiting for the {missing} of {', '.join(_cut(units, everything))}"
        for (season, missing), units in groups.items()
    ]


def amount(value: float | None, digits: int = 3) -> str:
    """A reward to some significant digits, or nothing."""
    return "" if value is None else number(value, digits, keep_zeros=bool(value))


def signed(interval: Interval | None) -> str:
    """An advantage with its interval, as in ``+0.31 (+0.12 to +0.50)``, or nothing."""
    if interval is None:
        return ""
    # All three numbers get the decimals that show the interval's width to two digits.
    decimals = max(1 - int(f"{interval[2] - interval[0]:e}".partition("e")[2]), 0)
    low, estimate, high = (f"{it:+z,.{decimals}f}" for it in interval)
    return f"{estimate} ({low} to {high})"


def percent(chance: float | None) -> str:
    """A chance in words that claim no certainty, and that are never rounded up."""
    if chance is None:
        return ""
    if not 0.01 <= chance <= 0.99:
        return "over 99%" if chance > 0.99 else "under 1%"
    return f"{int(100 * chance + 1e-9)}%"


def _cut(items: list[str], everything: bool) -> list[str]:
    if everything or len(items) <= _LISTED + 1:
        return items
    return [*items[:_LISTED], f"and {len(items) - _LISTED:,} more (--all lists them)"]


def _listing(title: str, lines: list[str]) -> Table:
    return Table(title, [[line] for line in lines or ["Nothing."]])
