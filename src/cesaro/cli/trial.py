"""The commands ``cesaro trial ...``, whose users keep their records in spreadsheets."""

import dataclasses
import json
import re
import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from cesaro._util import text
from cesaro.cli.parameters import AsJSON, flag, option
from cesaro.cli.trial_options import (
    LEARNER,
    ChoicesTable,
    Columns,
    Control,
    ControlShare,
    DryRun,
    Encoding,
    Margin,
    Out,
    RewardRange,
    Season,
    SeasonRisk,
    Seed,
    Sheet,
    TrialFile,
    hints_as_options,
)
from cesaro.errors import ModelError

commands = typer.Typer(
    help="Run a randomized trial on many units, season after season.\n\n"
    "A unit is a field, for example. Start with init. Then, each season: recommend, carry out the "
    "actions, and record. Tables are CSV files or .xlsx workbooks. For a web page on a trial, use "
    "'cesaro report'.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@commands.command()
def init(
    file: TrialFile,
    choices: ChoicesTable = None,
    states: Annotated[
        str | None, option("NAMES", "With --actions: the states, if several, as in poor,rich.")
    ] = None,
    actions: Annotated[
        str | None, option("NAMES", "In place of --choices: the actions, as in maize,beans.")
    ] = None,
    reward_range: RewardRange = None,
    control: Control = None,
    control_share: ControlShare = None,
    margin: Margin = None,
    season_risk: SeasonRisk = None,
    learner: Annotated[str, LEARNER] = "default",
    seed: Seed = 0,
    encoding: Encoding = "utf-8",
    columns: Columns = None,
    sheet: Sheet = None,
) -> None:
    """Start a trial in a new file."""
    from cesaro.trials import Trial

    given = _given(reward_range=reward_range, control_share=control_share, margin=margin)
    given |= _given(control=control, encoding=encoding, columns=columns, sheet=sheet)
    given |= _given(states=states and states.split(","), actions=actions and actions.split(","))
    given |= _given(season_risk=season_risk)
    with hints_as_options():
        status = Trial.create(file, choices, learner=learner, seed=seed, **given).status()
    _say(f"Started {file}: {status.heading}.")
    for state, own in list(status.choices.items())[:20]:
        _say(f"  {state}: {', '.join(own)}")
    _say(f"Next: cesaro trial recommend {file} UNITS.csv --season NAME --out PLAN.csv")


@commands.command()
def recommend(
    file: TrialFile,
    units: Annotated[
        Path,
        typer.Argument(
            help="A table with the columns unit and state, and perhaps cohort. A blank state is "
            "the state in which the unit's last season left it."
        ),
    ],
    season: Season = None,
    out: Out = None,
    limit: Annotated[
        list[str] | None,
        option("ACTION=UNITS", "The most units that may get an action this season. Repeatable."),
    ] = None,
    correct: Annotated[
        bool, flag("--correct", "Replace a state or a cohort that was mistaken.")
    ] = False,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    columns: Columns = None,
    sheet: Sheet = None,
) -> None:
    """Draw an action for each unit.

    Asking again for the same units and season gives the same actions. Your table comes back with
    the actions, and blank columns for the reward and the next state: fill them in, and record it.
    """
    from cesaro.trials import Trial
    from cesaro.trials.changes import listing
    from cesaro.trials.plans import check_new_table

    if dry_run and out:
        raise ModelError("a dry run stores no actions, so it writes no plan; leave out --out")
    if out:
        check_new_table(out)
    given = _given(limits=_limits(limit or []), encoding=encoding, columns=columns, sheet=sheet)
    with hints_as_options():
        advice = Trial(file).advise(units, season, correct=correct, dry_run=dry_run, **given)
    if out:
        advice.write(out)
    else:
        _print_table(advice.text())
    actions = advice.columns["action"]
    shares = ", ".join(f"{name} {count:,}" for name, count in Counter(actions).most_common())
    earlier = len(actions) - advice.n_new
    stored = f" ({earlier:,} as recommended before)" if earlier else ""
    _say(f"Actions for {text.counted(len(actions), 'unit')}{stored}: {shares}.", err=True)
    for changes in listing("Changes", advice.changes):
        typer.echo(changes, err=True)
    if dry_run:
        _say("Dry run: nothing was stored.", err=True)
    if out:
        reading = ["--sheet", sheet] if sheet and out.suffix.lower() == ".xlsx" else []
        reading += [f"--columns={it}" for it in columns or []]
        command = shlex.join(["cesaro", "trial", "record", str(file), str(out), *reading])
        _say(f"Fill in the results, then: {command}", err=True)


@commands.command()
def record(
    file: TrialFile,
    outcomes: Annotated[
        Path,
        typer.Argument(
            help="A table with the columns unit, season, reward and next_state. Add action where "
            "another action was taken, and state too where nothing was recommended."
        ),
    ],
    season: Season = None,
    correct: Annotated[
        bool, flag("--correct", "Replace the entries that this table contradicts.")
    ] = False,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    columns: Columns = None,
    sheet: Sheet = None,
) -> None:
    """Record outcomes as they arrive.

    They may be late, in any order, or partly blank. A table is recorded whole or not at all, and
    rows that were recorded before count once.
    """
    from cesaro.trials import Trial

    trial, given = Trial(file), _given(encoding=encoding, columns=columns, sheet=sheet)
    with hints_as_options("nothing was recorded: "):
        typer.echo(trial.record(outcomes, season, correct=correct, dry_run=dry_run, **given))


@commands.command()
def status(
    file: TrialFile,
    margin: Margin = None,
    everything: Annotated[bool, flag("--all", "Show long lists in full.")] = False,
    as_json: AsJSON = False,
) -> None:
    """Show the best policy, how sure it is, and whether to stop."""
    from cesaro.trials import Trial

    found = Trial(file).status(**_given(margin=margin))
    typer.echo(json.dumps(dataclasses.asdict(found)) if as_json else found.describe(everything))


@commands.command()
def export(
    file: TrialFile,
    out: Out = None,
    probabilities: Annotated[
        bool, flag("--probabilities", "Print the actions' probabilities instead.")
    ] = False,
) -> None:
    """Print the corrected data, with a row per unit and season."""
    from cesaro.trials import Trial

    _show(Trial(file).probabilities(out) if probabilities else Trial(file).export(out), out)


@commands.command()
def history(file: TrialFile, out: Out = None) -> None:
    """List every entry ever made, corrected ones too."""
    from cesaro.trials import Trial

    _show(Trial(file).history(out), out)


@commands.command()
def withdraw(
    file: TrialFile,
    season: Annotated[str, option("NAME", "The season whose decisions are withdrawn.")],
    units: Annotated[list[str] | None, typer.Argument(help="The names of the units.")] = None,
    everyone: Annotated[bool, flag("--all", "In place of names: all units of the season.")] = False,
    unrelated: Annotated[
        bool,
        flag("--unrelated", "The loss had nothing to do with the actions or their outcomes."),
    ] = False,
) -> None:
    """Stop counting some units' season, as for a lost sample."""
    from cesaro.trials import Trial

    if bool(units) == everyone:
        raise ModelError("give either the names of the units, or --all")
    count = Trial(file).withdraw(units or None, season, unrelated=unrelated)
    _say(f"Decisions withdrawn: {count:,}. The history keeps them.")


@commands.command()
def amend(
    file: TrialFile,
    choices: ChoicesTable = None,
    actions: Annotated[
        str | None, option("NAMES", "New actions for every state, as in lime,compost.")
    ] = None,
    retire: Annotated[
        list[str] | None, option("ACTION", "Stop recommending this action. Repeatable.")
    ] = None,
    restore: Annotated[
        list[str] | None, option("ACTION", "Recommend a retired action again. Repeatable.")
    ] = None,
    reward_range: RewardRange = None,
    control: Control = None,
    control_share: ControlShare = None,
    margin: Margin = None,
    season_risk: SeasonRisk = None,
    learner: Annotated[str | None, LEARNER] = None,
    encoding: Encoding = "utf-8",
    columns: Columns = None,
    sheet: Sheet = None,
) -> None:
    """Add or retire actions, add states, or change a setting."""
    from cesaro.trials import Trial

    given = _given(choices=choices, retire=retire, restore=restore, reward_range=reward_range)
    given |= _given(control=control, control_share=control_share, margin=margin, learner=learner)
    given |= _given(season_risk=season_risk, actions=actions and actions.split(","))
    if not (given or columns):
        raise ModelError("say what to change; 'cesaro trial amend --help' lists the options")
    with hints_as_options():
        Trial(file).amend(encoding=encoding, columns=columns, sheet=sheet, **given)
    _say(f"Amended {file}. Every recommendation and outcome was kept.")


@commands.command()
def rehearse(
    model: Annotated[
        str,
        typer.Argument(
            help="Your best guess at how units behave: a table with the columns state, action, "
            "next_state, probability and reward, or a built-in model such as crop-rotation. "
            "Its sheet and headings follow its name, as in "
            "guess.xlsx:sheet=Guess,columns=state:Soil. The options --sheet and --columns are for "
            "the table of units."
        ),
    ],
    units: Annotated[
        str, option("N|TABLE", "The number of units, or their table with state and any cohort.")
    ] = "20",
    seasons: Annotated[int, typer.Option(help="The number of seasons.")] = 20,
    reward_range: RewardRange = None,
    variation: Annotated[
        str | None, option("SD", "The standard deviation of rewards between units in a season.")
    ] = None,
    weather: Annotated[
        str | None, option("SD", "The standard deviation of a season's effect on all rewards.")
    ] = None,
    interaction: Annotated[
        str | None, option("SD", "The standard deviation of a season's effect on each action.")
    ] = None,
    cohorts: Annotated[
        int | None, typer.Option(help="Split the units into this many equal cohorts.")
    ] = None,
    control: Control = None,
    control_share: ControlShare = None,
    margin: Margin = None,
    season_risk: SeasonRisk = None,
    learner: Annotated[str, LEARNER] = "default",
    delay: Annotated[
        int, typer.Option(help="The number of seasons by which outcomes are late.")
    ] = 0,
    alone: Annotated[
        bool, flag("--alone", "Also show units that each learn on their own.")
    ] = False,
    runs: Annotated[int, typer.Option(help="The number of times to simulate the trial.")] = 20,
    seed: Seed = 0,
    plot: Annotated[Path | None, option("FILE", "Save a plot as .png, .pdf or .svg.")] = None,
    encoding: Encoding = "utf-8",
    columns: Columns = None,
    sheet: Sheet = None,
) -> None:
    """Simulate a trial on a model, beside a plain randomized one."""
    from cesaro import loading, trials
    from cesaro.trials.rehearsal import read_units, with_variation
    from cesaro.trials.settings import check_range

    if plot:  # A mistake in its name should not wait for the runs to end.
        from cesaro.plots import style

        style.check_path(plot)
    mdp = loading.load_mdp(model, **_given(reward_range=reward_range and check_range(reward_range)))
    if variation is not None:
        mdp = with_variation(mdp, variation)
    given = _given(units=units, seasons=seasons, learner=learner, delay=delay, runs=runs, seed=seed)
    if not units.lstrip("-").isdecimal():
        with hints_as_options():
            given |= read_units(mdp, units, encoding=encoding, columns=columns, sheet=sheet)
    given |= _given(weather=weather, interaction=interaction, cohorts=cohorts, margin=margin)
    given |= _given(control=control, control_share=control_share, season_risk=season_risk)
    shared = trials.rehearse(mdp, **given)
    others = [trials.rehearse(mdp, **given, share=False)] if alone else []
    typer.echo(shared.describe(*others))
    if mdp.noise == "exact":
        _say("Note: rewards never vary here, which makes learning easy; see --variation.", err=True)
    if plot:
        figure = style.blank_figure((10, 3.8))
        left, right = figure.subplots(1, 2)
        for rehearsal in filter(None, (shared, shared.plain, *others)):
            rehearsal.plot(left)
            rehearsal.plot_right(right)
        _say(f"Wrote {style.save(figure, plot)}", err=True)


def _given(**values: Any) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in values.items() if value is not None}


def _limits(typed: list[str]) -> dict[str, str | None]:
    """The limits ``compost=30`` or ``compost=30,lime=10``, where ``none`` lifts a limit."""
    limits = {}
    for item in (it for own in typed for it in re.split(r"(?<=\d)[,;](?=.*=)", own)):
        action, equals, units = item.rpartition("=")
        if not equals:
            raise ModelError(f"write a limit as ACTION=UNITS, as in compost=30, not {item!r}")
        limits[action] = None if units.strip().lower() == "none" else units
    return limits


def _say(line: str, err: bool = False) -> None:
    typer.echo(text.terminal(line), err=err)


def _show(frame: Any, out: Path | None) -> None:
    """Say that a data frame was written to a file, or else print it as CSV."""
    from cesaro.formats._tabular.writer import table_text

    if out:
        _say(f"Wrote {text.counted(len(frame), 'row')} to {out}.", err=True)
    else:
        _print_table(table_text(frame))


def _print_table(csv: str) -> None:
    """Print CSV as UTF-8 or, on a terminal, with its control characters spelt out."""
    if sys.stdout.isatty():
        for line in csv.split("\n")[:-1]:
            typer.echo("\t".join(map(text.terminal, line.split("\t"))))
    else:
        typer.echo(csv.encode(), nl=False)
