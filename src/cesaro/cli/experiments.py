"""The commands ``cesaro compare``, ``cesaro run``, ``cesaro suite`` and ``cesaro report``."""

import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from cesaro._util import text
from cesaro.cli.parameters import MODEL_FORMS, Minimize, flag, option
from cesaro.cli.presentation import (
    Feature,
    PlotFormat,
    TableFormat,
    View,
    exit_if_failed,
    present,
    rendered,
)
from cesaro.errors import GuaranteeWarning, ModelError

_Out = Annotated[
    Path | None,
    option("DIR", "A folder for the runs and plots. Runs already there are reused.", "--out", "-o"),
]
_Workers = Annotated[
    int | None, option("N", "The number of processes. By default, one per core.", "--workers", "-j")
]
_Scheduler = Annotated[
    str | None, option("ADDRESS", "Compute the runs on the Dask cluster with this scheduler.")
]
_Bulk = Annotated[
    bool | None,
    flag(
        "--bulk/--no-bulk",
        "Sample whole episodes at once, or play every step however long it takes. "
        "By default, runs of over 1e8 steps are sampled in bulk where the learner allows it.",
    ),
]
_Metric = Annotated[
    str,
    option(
        "NAME",
        "What to show: regret; pseudo_regret, which sums the actions' gaps, with less noise; or "
        "another metric, such as simple_regret.",
    ),
]
_Measure = Annotated[
    list[str] | None,
    option(
        "NAME",
        "A metric to store besides the one shown, such as episodes or file.py:function. "
        "Repeat the option for each metric.",
    ),
]
_Pooled = Annotated[
    bool, flag("--pooled", "Show one normalized table, ranking and plot over all the models.")
]
_Scaling = Annotated[
    Feature | None,
    typer.Option(help="Also fit the final value to a power of this feature of the models."),
]
_Seeds = Annotated[
    str, option("N|LIST", "The number of runs of each learner, or seeds such as 3,7,10-19.")
]
_Horizon = Annotated[str, option("STEPS", "The number of steps in each run.")]
_Table = Annotated[TableFormat, typer.Option(help="The format of the printed summary.")]
_Plot = Annotated[PlotFormat, typer.Option(help="The file format of the plots.")]
_Log = Annotated[bool, flag("--log", "Plot on logarithmic axes.")]
_Bounds = Annotated[
    list[str] | None,
    option(
        "NAME",
        "A regret bound to draw, such as ucrl2 or boone-maillard. Repeat the option for each "
        "bound. An asymptotic lower bound adds a table of the learners' slopes against ln T.",
    ),
]


def compare(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL...",
            help=f"One or more models: {MODEL_FORMS}. With the option seed=each, as in "
            "garnet:seed=each, each seed has a model of its own.",
        ),
    ],
    learners: Annotated[
        list[str],
        option(
            "NAME",
            "A learner, such as ucrl2, psrl:alpha=1, file.py:Class or module:Class. "
            "Repeat the option for each learner.",
            "--learner",
            "-l",
        ),
    ],
    horizon: _Horizon = "1e5",
    seeds: _Seeds = "20",
    out: _Out = None,
    workers: _Workers = None,
    scheduler: _Scheduler = None,
    checkpoints: Annotated[
        int | None,
        option(
            "N",
            "The number of evenly spaced times at which to record the regret, 100 by default. "
            "For logarithmic axes, ten more are added between each power of ten and the next.",
        ),
    ] = None,
    hide_horizon: Annotated[
        bool, flag("--hide-horizon", "Hide the horizon from learners.")
    ] = False,
    minimize: Minimize = False,
    bulk: _Bulk = None,
    metric: _Metric = "pseudo_regret",
    measure: _Measure = None,
    pooled: _Pooled = False,
    scaling: _Scaling = None,
    table: _Table = TableFormat.text,
    plot: _Plot = PlotFormat.png,
    log: _Log = False,
    bound: _Bounds = None,
) -> None:
    """Compare learners' regret on a model, in a table and plots."""
    from cesaro import experiments
    from cesaro.experiments._kinds.drawn import subject_of
    from cesaro.experiments.study import first_of, schedule_of, seeds_of

    steps, chosen = schedule_of(horizon, checkpoints, hide_horizon).horizon, seeds_of(_seeds(seeds))
    _refuse_listed_learners(models, learners)
    view = View(metric, table, plot, log, pooled, scaling).checked(bound)
    adapters = [subject_of(model, minimize, first_of(chosen)) for model in models]
    # A mistake in a bound's name should not wait for the runs to end.
    bounds = [[adapter.bound(name, steps) for name in bound or []] for adapter in adapters]
    with _running(stored=out is not None):
        results = experiments.compare(
            adapters,
            learners,
            steps,
            chosen,
            workers=workers,
            out=out,
            checkpoints=checkpoints,
            hide_horizon=hide_horizon,
            scheduler=scheduler,
            bulk=bulk,
            metrics=view.metrics(measure),
            command=shlex.join(["cesaro", *sys.argv[1:]]),
        )
    present(results, view, bounds)


def run(
    experiment: Annotated[
        Path, typer.Argument(help="A TOML file that lists the models, learners, horizon and seeds.")
    ],
    out: _Out = None,
    workers: _Workers = None,
    scheduler: _Scheduler = None,
    allow_code: Annotated[
        bool,
        flag(
            "--allow-code",
            "Allow learners named file.py:Class or module:Class, and models and metrics named "
            "file.py:function, whose code is then run.",
        ),
    ] = False,
    bulk: _Bulk = None,
    metric: _Metric = "pseudo_regret",
    measure: _Measure = None,
    pooled: _Pooled = False,
    scaling: _Scaling = None,
    table: _Table = TableFormat.text,
    plot: _Plot = PlotFormat.png,
    log: _Log = False,
    bound: _Bounds = None,
) -> None:
    """Run the study in a TOML file, or finish one that was stopped."""
    from cesaro import experiments

    view = View(metric, table, plot, log, pooled, scaling).checked(bound)
    with _running(stored=True):
        results = experiments.run(
            experiment,
            out=out,
            workers=workers,
            scheduler=scheduler,
            allow_code=allow_code,
            bulk=bulk,
            metrics=view.metrics(measure),
        )
    present(results, view, [bound or []] * len(results.models))


def suite(
    name: Annotated[str, typer.Argument(help="The suite: standard or colosseum.")] = "standard",
    learners: Annotated[
        list[str] | None,
        option("NAME", "A learner to add, as for compare. Repeat it for each.", "--learner", "-l"),
    ] = None,
    only: Annotated[bool, flag("--only", "Run only the learners given with -l.")] = False,
    horizon: _Horizon = "1e5",
    seeds: _Seeds = "6",
    out: _Out = None,
    workers: _Workers = None,
    scheduler: _Scheduler = None,
    table: _Table = TableFormat.text,
) -> None:
    """Rank every learner over a suite of built-in models."""
    from cesaro import experiments
    from cesaro.experiments.results import across_models
    from cesaro.experiments.study import schedule_of

    with _running(stored=out is not None):
        results = experiments.suite(
            *(name, learners or (), schedule_of(horizon, None, False).horizon, _seeds(seeds)),
            builtin=not only,
            show=False,
            out=out,
            workers=workers,
            scheduler=scheduler,
            command=shlex.join(["cesaro", *sys.argv[1:]]),
        )
    pooled = results.pooled()
    if table == TableFormat.csv:
        typer.echo(pooled.table("csv").rstrip("\n"))
    else:
        typer.echo(rendered(across_models.ranking_table(pooled), table))
    exit_if_failed(results)


def report(
    source: Annotated[
        Path, typer.Argument(metavar="DIR|TRIAL", help="A results folder, or a trial file.")
    ],
    out: Annotated[Path | None, option("FILE", "Where to write the page.", "--out", "-o")] = None,
    margin: Annotated[
        str | None,  # As text, so that the library can read a decimal comma.
        option("LOSS", "For a trial: the loss per unit and season that would not matter."),
    ] = None,
    metric: _Metric = "pseudo_regret",
    bound: _Bounds = None,
    history: Annotated[
        bool, flag("--history", "Also show earlier runs whose labels have since been reused.")
    ] = False,
) -> None:
    """Write one HTML page on a study or a trial.

    By default the page is DIR/report.html, or TRIAL.report.html.
    """
    from cesaro.experiments import Results
    from cesaro.report import write, write_trial
    from cesaro.trials.settings import check_margin

    if source.is_file():
        if bound or history:
            raise ModelError(f"--bound and --history are for a results folder, unlike {source}")
        page = write_trial(source, out, margin=check_margin(margin))
    elif margin is not None:
        raise ModelError(f"--margin is for a trial file, and {source} is not a file")
    else:
        results = Results.open(source, history=history)
        page = write(results, out, metric=metric, bounds=bound or [])
    typer.echo(f"wrote {text.terminal(page)}")


def _refuse_listed_learners(models: Sequence[str], learners: Sequence[str]) -> None:
    """Explain ``-l ucrl2 psrl`` and ``-l ucrl2,psrl``, which look like lists of learners."""
    from cesaro.learners.registry import LEARNERS

    listed = [part for it in learners if ":" not in it for part in it.split(",")[1:]]
    for name in (*models, *listed):
        if name.partition(":")[0].strip() in LEARNERS:
            raise ModelError(f"each learner needs a -l of its own, as in -l {name.strip()}")


def _seeds(typed: str) -> Any:
    """A count as typed, or the seeds that a list of numbers and ranges stands for."""
    if not re.search(r"\d\s*[-,]", typed):
        return typed
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", typed):
        raise ModelError(
            f"--seeds {typed} could be a count or a list: drop the comma, or end a list with one"
        )
    ranges = []
    for part in filter(str.strip, typed.split(",")):
        found = re.fullmatch(r"\s*(\d{1,18})\s*(?:-\s*(\d{1,18})\s*)?", part)
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise ModelError(f"in --seeds, {part!r} should be a seed or a range such as 10-19")
        ranges.append(span)
    return (seed for span in ranges for seed in span)


@contextmanager
def _running(stored: bool) -> Iterator[None]:
    """Hide the warnings that the summary repeats. After Ctrl-C, say how to resume."""
    from cesaro.experiments import RunWarning

    with warnings.catch_warnings():
        for category in (GuaranteeWarning, RunWarning):
            warnings.simplefilter("ignore", category)
        try:
            yield
        except KeyboardInterrupt:
            if stored:
                typer.echo("finished runs are kept; the same command will do the rest", err=True)
            raise
