"""The commands ``cesaro trial ...``, whose users keep their records in spreadsheets."""

import dataclasses
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from cesaro._util import text
from cesaro.errors import ModelError

commands = typer.Typer(
    help="Run a live trial: many units, such as fields, that learn from each other.\n\n"
    "Start with init. Then, each season: recommend, carry out the actions, and record. "
    "Tables are CSV files, as a spreadsheet saves them.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_File = Annotated[Path, typer.Argument(metavar="TRIAL", help="The trial's file.")]
_Season = Annotated[
    str | None, typer.Option(help="Any name, such as 2027, for a table with no column 'season'.")
]
_Choices = Annotated[
    Path | None,
    typer.Option(
        metavar="TABLE",
        help="A table with the columns state and action: a row for each action open in each state.",
    ),
]
_Range = Annotated[
    tuple[float, float] | None,
    typer.Option(
        metavar="LOW HIGH",
        help="The lowest and the highest reward that one unit can get in one season. "
        "Higher rewards are better.",
    ),
]
_Encoding = Annotated[str, typer.Option(help="That of the table, such as cp1252 or utf-16.")]
_Out = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the table to this new CSV file.")
]
_LEARNER = "The method, with its options."


@commands.command()
def init(
    file: _File,
    choices: _Choices = None,
    states: Annotated[
        str | None, typer.Option(help="In place of --choices: the states, as in poor,rich.")
    ] = None,
    actions: Annotated[
        str | None, typer.Option(help="With --states: the actions, as in maize,beans.")
    ] = None,
    reward_range: _Range = None,
    learner: Annotated[str, typer.Option(help=_LEARNER)] = "default",
    seed: Annotated[int, typer.Option(help="Fixes the random draws.")] = 0,
    encoding: _Encoding = "utf-8",
) -> None:
    """Start a trial in a new file."""
    from cesaro.trials import Trial

    trial = Trial.create(
        file,
        choices,
        states=None if states is None else states.split(","),
        actions=None if actions is None else actions.split(","),
        reward_range=reward_range,
        learner=learner,
        seed=seed,
        encoding=encoding,
    )
    status = trial.status()
    _say(f"Started {file}: {status.heading}.")
    for state, own in list(status.choices.items())[:20]:
        _say(f"  {state}: {', '.join(own)}")
    _say(f"Next: cesaro trial recommend {file} UNITS.csv --season NAME --out PLAN.csv")


@commands.command()
def recommend(
    file: _File,
    units: Annotated[
        Path,
        typer.Argument(
            help="A table with the columns unit and state, and perhaps cohort. A blank state is "
            "the one in which the unit's last season left it."
        ),
    ],
    season: _Season = None,
    out: _Out = None,
    correct: Annotated[
        bool, typer.Option("--correct", help="Replace a state or a cohort that was mistaken.")
    ] = False,
    encoding: _Encoding = "utf-8",
) -> None:
    """Give an action for each unit.

    Asking again for the same units and season gives the same actions. The table that comes out
    has blank columns for the reward and the next state: fill them in, and record it.
    """
    from cesaro.trials import Trial

    _check_new(out)
    advice = Trial(file).advise(units, season, correct=correct, encoding=encoding)
    _put(advice.columns, out)
    actions = advice.columns["action"]
    shares = ", ".join(f"{name} {count:,}" for name, count in Counter(actions).most_common())
    earlier = len(actions) - advice.n_new
    stored = f" ({earlier:,} as recommended before)" if earlier else ""
    _say(f"Actions for {text.counted(len(actions), 'unit')}{stored}: {shares}.", err=True)
    if out:
        _say(f"Fill in reward and next_state, then: cesaro trial record {file} {out}", err=True)


@commands.command()
def record(
    file: _File,
    outcomes: Annotated[
        Path,
        typer.Argument(
            help="A table with the columns unit, season, reward and next_state. Add action where "
            "another was taken, and state too where nothing was recommended."
        ),
    ],
    season: _Season = None,
    correct: Annotated[
        bool, typer.Option("--correct", help="Replace the entries that this table contradicts.")
    ] = False,
    encoding: _Encoding = "utf-8",
) -> None:
    """Take in outcomes, as they come.

    They may be late, in any order, or partly blank. A table is recorded whole or not at all, and
    rows that were recorded before count once.
    """
    from cesaro.trials import Trial

    trial = Trial(file)
    try:
        typer.echo(trial.record(outcomes, season, correct=correct, encoding=encoding))
    except ModelError as error:
        raise ModelError(f"nothing was recorded: {error}") from None


@commands.command()
def status(
    file: _File,
    everything: Annotated[bool, typer.Option("--all", help="Cut no list short.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the best policy, the doubts and what is pending."""
    from cesaro.trials import Trial

    found = Trial(file).status()
    typer.echo(json.dumps(dataclasses.asdict(found)) if as_json else found.describe(everything))


@commands.command()
def history(file: _File, out: _Out = None) -> None:
    """List every entry ever made, corrected ones too."""
    from cesaro.trials import Trial

    _check_new(out)
    _put(Trial(file).history(), out)


@commands.command()
def withdraw(
    file: _File,
    units: Annotated[list[str], typer.Argument(help="The names of the units.")],
    season: Annotated[str, typer.Option(help="The season.")],
) -> None:
    """Stop counting some units' season, as for a lost crop."""
    from cesaro.trials import Trial

    _say(f"Decisions withdrawn: {Trial(file).withdraw(units, season):,}. The history keeps them.")


@commands.command()
def amend(
    file: _File,
    choices: _Choices = None,
    reward_range: _Range = None,
    learner: Annotated[str | None, typer.Option(help=_LEARNER)] = None,
    encoding: _Encoding = "utf-8",
) -> None:
    """Add states or actions, or change the range or learner."""
    from cesaro.trials import Trial

    if choices is None and reward_range is None and learner is None:
        raise ModelError("say what to change, with --choices, --reward-range or --learner")
    Trial(file).amend(choices, reward_range=reward_range, learner=learner, encoding=encoding)
    _say(f"Amended {file}. Every recommendation and outcome was kept.")


@commands.command()
def rehearse(
    model: Annotated[
        str,
        typer.Argument(
            help="Your best guess at how units behave: a table with the columns state, action, "
            "next_state, probability and reward, or a built-in model such as crop-rotation."
        ),
    ],
    units: Annotated[
        str, typer.Option(help="How many there are, or their table, with the column state.")
    ] = "20",
    seasons: Annotated[int, typer.Option(help="How long the trial lasts.")] = 20,
    reward_range: _Range = None,
    variation: Annotated[
        float | None,
        typer.Option(help="By how much rewards vary around the model's: a standard deviation."),
    ] = None,
    learner: Annotated[str, typer.Option(help=_LEARNER)] = "default",
    delay: Annotated[int, typer.Option(help="By how many seasons outcomes are late.")] = 0,
    runs: Annotated[int, typer.Option(help="How often to play the trial.")] = 20,
    seed: Annotated[int, typer.Option(help="Fixes the random draws.")] = 0,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw it in a .png, .pdf or .svg file.")
    ] = None,
    encoding: _Encoding = "utf-8",
) -> None:
    """Play a trial out on a model, with and without sharing."""
    from cesaro import loading, trials
    from cesaro.trials.rehearsal import side_by_side, starting_states, with_variation

    if plot:  # A mistake in its name should not wait for the runs to end.
        from cesaro.plots import style

        style.check_path(plot)
    mdp = loading.load_mdp(model, **({"reward_range": reward_range} if reward_range else {}))
    if variation is not None:
        mdp = with_variation(mdp, variation)
    cohort: Any = units if units.lstrip("-").isdecimal() else starting_states(mdp, units, encoding)
    both = [
        trials.rehearse(mdp, cohort, seasons, learner, share=it, delay=delay, runs=runs, seed=seed)
        for it in (True, False)
    ]
    typer.echo(side_by_side(both))
    if mdp.noise == "exact":
        _say("Note: rewards never vary here, which makes learning easy; see --variation.", err=True)
    if plot:
        ax = style.blank_figure().add_subplot()
        for rehearsal in both:
            rehearsal.plot(ax)
        _say(f"Wrote {style.save(ax, plot)}", err=True)


def _say(line: str, err: bool = False) -> None:
    typer.echo(text.terminal(line), err=err)


def _check_new(out: Path | None) -> None:
    from cesaro._util.files import writable

    if out and out.exists():
        raise ModelError(f"{out} exists already, and may hold your results; choose another name")
    if out and out.suffix.lower() != ".csv":
        raise ModelError(f"tables are written as CSV, so {out} should have a name ending in .csv")
    if out:
        writable(out)


def _put(columns: Any, out: Path | None) -> None:
    from cesaro.formats._tabular.writer import table_text, write_table

    if out:
        write_table(out, columns)
    elif sys.stdout.isatty():
        for line in table_text(columns).split("\n")[:-1]:
            _say(line)
    else:
        typer.echo(table_text(columns).encode(), nl=False)


def register(app: typer.Typer) -> None:
    """Add this module's commands."""
    app.add_typer(commands, name="trial")
