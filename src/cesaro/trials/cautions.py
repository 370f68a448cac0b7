"""Sentences on what keeps a trial from a verdict, and on how its outcomes fall short."""

import numpy as np

from cesaro._util.text import counted
from cesaro.trials._inference.posterior import EVIDENT, Doubt, Posterior
from cesaro.trials._inference.ranking import SURE
from cesaro.trials._inference.unseen import RARE_SEASON
from cesaro.trials._storage.log import Key, TrialLog

_MEASURED = {
    Doubt.CARRY_OVER: (
        "Earlier actions change later results in a way that the states do not show. The advantages "
        "are those of keeping to an action, and the mean rewards leave that effect out. If the "
        "best plan may be a rotation, make the last action a part of the state. If states are "
        "graded by eye, check that the grader does not know the action."
    ),
    Doubt.INTERFERENCE: (
        "A unit's results depend on the actions of its neighbours in the list of units. The "
        "advantages are those of giving an action to all units, and the mean rewards leave that "
        "effect out. Guard rows or larger plots would lessen it."
    ),
    Doubt.TREND: (
        "The differences between actions have changed steadily over the seasons. The advantages "
        "allow that this may go on or turn back, and the mean rewards are those of the past."
    ),
    Doubt.TURNOVER: (
        "The units that left the trial had other results than those that stayed. The advantages "
        "are those for all the units that entered, and the mean rewards lean to those that stayed."
    ),
    Doubt.ENROLMENT: (
        "The units that joined the trial early respond differently from those that joined later. "
        "The advantages count each unit once, and the mean rewards lean to the early ones. Units "
        "that have yet to join may differ more."
    ),
    Doubt.LATE_OUTCOMES: (
        "The comparison differs between the seasons that still lack outcomes and the rest. "
        "The advantages are those of complete seasons, and the mean rewards lean to the outcomes "
        "that came first."
    ),
}


def obstacles(log: TrialLog, posterior: Posterior) -> list[str]:
    """For each doubt that weighs on the choice: what the outcomes cannot show, and the remedy."""
    missing = _missing_seasons(log, posterior)
    sentences = {
        Doubt.UNSEEN_SEASONS: _unseen_seasons(posterior),
        Doubt.UNSEEN_STATES: (
            f"No outcome has begun in {_some(_unseen_states(log, posterior))}. An action may lead "
            "there now and then, and the stay may be long. More outcomes lessen this doubt, as do "
            "old records of units that were there."
        ),
        Doubt.LOST_OUTCOMES: (
            "The answer depends on outcomes that are missing or withdrawn. If they were failures, "
            "another action may be the best, and more seasons will not tell. Record them: a failed "
            "crop has a reward too."
        ),
        Doubt.MISSING_SEASONS: (
            f"The answer depends on how the actions fared in {missing}. A season that failed may "
            "rank them differently."
        ),
        Doubt.INTERFERENCE: (
            "An action may help or harm the units beside it. It takes more seasons to measure that."
        ),
        Doubt.TREND: (
            "The lead may be fading or growing from season to season. It takes more seasons to "
            "tell where it is heading."
        ),
        Doubt.TURNOVER: (
            "The answer depends on how the units that left would have fared. Keep units in the "
            "trial whatever their results."
        ),
        Doubt.ENROLMENT: (
            "The units that joined later may respond differently from the first. It takes more "
            "seasons with them to tell."
        ),
        Doubt.LATE_OUTCOMES: (
            "Late outcomes may differ from those that came first. Record them as they come."
        ),
        Doubt.CARRY_OVER: (
            "An action may help or harm later seasons in a way that the states do not show. It "
            "takes more seasons with the same units to measure that."
        ),
    }
    return [sentences[doubt] for doubt in posterior.main_doubts()]


def _unseen_seasons(posterior: Posterior) -> str:
    ranking = posterior.ranking
    n_seasons = int(
        posterior.reversal.n_seasons[ranking.contested].min(initial=posterior.n_seasons)
    )
    if not n_seasons:
        return "Only seasons in which the leading actions are drawn side by side can prove a lead."
    sentences = ["Another kind of season may rank the actions differently."]
    if ranking.chance[ranking.best].min() >= SURE:
        sentences.insert(0, "The lead is clear in seasons like those so far.")
    if posterior.design.season_risk and (absent := (1 - RARE_SEASON) ** n_seasons) > 0.01:
        sentences.append(
            "A drought that comes one season in five, say, would be absent from "
            f"{counted(n_seasons, 'season')} with a chance of {absent:.0%}."
        )
    return " ".join([*sentences, "More seasons lessen this doubt, and more units do not."])


def cautions(log: TrialLog, keys: list[Key], posterior: Posterior, n_overdue: int) -> list[str]:
    """The ways in which the outcomes are known to fall short of a clean randomized trial.

    `n_overdue` is the number of draws whose outcome is neither awaited nor excused.
    """
    found = []
    if not posterior.n_seasons:
        found.append(
            "No outcome follows a draw of the trial's. The records are taken at face value, "
            "which misleads if some actions were given to better units."
        )
    reported = [key for key in keys if key in log.recommendations and key in log.reported]
    overruled = sum(not log.is_randomized(key) for key in reported)
    if overruled > len(reported) / 20:
        verb = "was" if overruled == 1 else "were"
        found.append(
            f"{overruled:,} of {len(reported):,} recommendations {verb} overruled. Units are "
            "compared by the action that they drew, and the difference is scaled up to that of "
            "taking it. So the advantages are those for units that follow the plan."
        )
    uneven = posterior.pairs[posterior.attrition > EVIDENT].tolist()
    if actions := [log.choices.labels[pair][1] for pair in uneven]:
        found.append(
            f"More outcomes of {_some(actions)} than of other actions are missing or withdrawn. "
            "Those may have been the failures, so the estimates have been lowered and the "
            "intervals widened."
        )
    n_due = n_overdue + int((posterior.outcomes.drawn >= 0).sum())
    if n_overdue > n_due / 10 and not (actions or len(posterior.missing_seasons)):
        found.append(
            f"Of {n_due:,} outcomes, {n_overdue:,} went missing or were withdrawn. The figures "
            "assume that the causes were much the same for all actions. If one action lost its "
            "best outcomes and another its worst, they may be far wrong, so follow those units up."
        )
    if len(posterior.missing_seasons):
        found.append(
            f"Most or all outcomes of {_missing_seasons(log, posterior)} are missing or withdrawn. "
            "That may hide a failure, so the intervals have been widened. Record them: a failed "
            "crop has a reward too. If the loss had nothing to do with the results, withdraw them "
            "with --unrelated (in Python, unrelated=True)."
        )
    found += [_MEASURED[doubt] for doubt, chance in posterior.measured.items() if chance > EVIDENT]
    if unseen := _unseen_states(log, posterior):
        found.append(f"The policy says nothing of {_some(unseen)}, where no outcome has begun.")
    return found


def _missing_seasons(log: TrialLog, posterior: Posterior) -> str:
    names = list(log.positions)
    seasons = [names[it] for it in posterior.missing_seasons.tolist()]
    return f"season{'s' * (len(seasons) > 1)} {_some(seasons)}"


def _unseen_states(log: TrialLog, posterior: Posterior) -> list[str]:
    pairs = posterior.pairs[np.unique(posterior.outcomes.pair)].tolist()
    seen = {log.choices.labels[pair][0] for pair in pairs}
    return [state for state in log.choices.states if state not in seen]


def _some(labels: list[str]) -> str:
    """The first few distinct labels, for a sentence."""
    distinct = list(dict.fromkeys(labels))
    return ", ".join(distinct[:5]) + (f" and {len(distinct) - 5:,} more" if distinct[5:] else "")
