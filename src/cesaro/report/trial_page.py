"""The HTML report of a live trial, rendered from the template ``trial_page.html``."""

import warnings
from datetime import date
from pathlib import Path
from typing import Any

from cesaro._util.files import AnyPath, replacing
from cesaro._util.progress import progress_bar
from cesaro._util.tables import as_html
from cesaro._util.text import counted
from cesaro.errors import ModelError
from cesaro.report.rendering import data_url, fill_template
from cesaro.report.trial_figures import CohortFigures
from cesaro.trials import Cohort, Status, Trial
from cesaro.trials import status as wording
from cesaro.trials._inference.data import SEASON_RISK
from cesaro.trials._inference.ranking import SURE
from cesaro.trials.sheet_form import SheetForm

_MOST_DRAWN_COHORTS = 12
_MOST_LISTED = 12


def write_trial(
    trial: Trial | AnyPath, path: AnyPath | None = None, *, margin: float | None = None
) -> Path:
    """Write one page on a trial, for a reader who did not run it, and return the page's path.

    The page has no script, and fetches nothing.

    Args:
        trial: A trial, or its file.
        path: Where to write. By default, beside the trial, as ``farm.report.html`` for
            ``farm.trial``.
        margin: The loss that would not matter, in place of the trial's own margin.
    """
    trial = trial if isinstance(trial, Trial) else Trial(trial)
    path = Path(path or trial.path.with_name(f"{trial.path.stem}.report.html"))
    if path.suffix.lower() not in (".html", ".htm"):
        raise ModelError(
            f"the report is a web page, so its name should end in .html, unlike {path}"
        )
    status, sections = trial.status(margin), []
    largest = sorted(status.cohorts, key=lambda it: -it.units)[:_MOST_DRAWN_COHORTS]
    drawn = {it.name for it in largest}
    with progress_bar("report", len(status.cohorts)) as show, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The tables show such labels.
        for cohort in status.cohorts:
            sections.append(_section(status, cohort, cohort.name in drawn))
            show(len(sections))
    seasons = {it.season for cohort in status.cohorts for it in cohort.seasons}
    outcomes = sum(it.outcomes for cohort in status.cohorts for it in cohort.actions)
    units = sum(it.units for it in status.cohorts)
    size = counted(units, "unit"), counted(len(seasons), "season"), counted(outcomes, "outcome")
    page = fill_template(
        "trial_page.html",
        name=trial.path.stem,
        status=status,
        size=", ".join(size),
        reward=next(iter(SheetForm.of(trial.path).headings("reward")), ""),
        assumption=wording.assumption(status.season_risk),
        trusting=status.season_risk < SEASON_RISK,
        one_state=len(status.choices) == 1,
        plain=status.learner == "uniform",
        sections=sections,
        today=date.today().isoformat(),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
    return path


def _section(status: Status, cohort: Cohort, drawn: bool) -> dict[str, Any]:
    """What the template shows of one cohort."""
    one_state, figures = len(status.choices) == 1, CohortFigures(cohort, status.control)
    plots = {}
    if drawn and cohort.policy:
        plots = {"advantages": figures.advantages(), "effects": figures.effects()}
    if drawn and cohort.seasons:
        plots["allocation"] = figures.allocation()
    policy = wording.policy_table(cohort, status.control, not one_state)._replace(title="")
    rewards = wording.actions_table(cohort, None, not one_state)._replace(title="")
    untested = [
        it.action + f" in the state {it.state}" * (not one_state)
        for it in cohort.actions
        if not it.outcomes and not it.retired
    ]
    sure = bool(cohort.policy) and all(it.chance >= SURE for it in cohort.states)
    stopping = wording.stopping_lines(cohort, status.margin, "this advice")
    return {
        "cohort": cohort,
        "advice": [
            (it, wording.percent(it.chance), wording.signed(it.over_control))
            for it in cohort.states[:_MOST_LISTED]
        ],
        "firm": sure and not cohort.cautions if status.margin is None else cohort.can_stop,
        "stopping": stopping[:1] if status.margin is None else stopping,
        "scope": wording.scope_lines(cohort, status.season_risk),
        "untested": untested,
        "outcomes": sum(it.outcomes for it in cohort.actions),
        "policy": as_html([policy]),
        "rewards": as_html([rewards]),
        "images": {name: data_url(figure) for name, figure in plots.items() if figure},
        "partial": not figures.complete,
    }
