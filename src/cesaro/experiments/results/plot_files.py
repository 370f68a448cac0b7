"""The plots that the command line leaves for a study."""

import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cesaro._util import text
from cesaro.experiments.results import figures
from cesaro.experiments.results.results import Results
from cesaro.plots import style


def write_plots(
    results: Results, metric: str, kind: str, log: bool, bounds: Sequence[Any]
) -> list[Path]:
    """Save the plots in the results folder or, with none, here under names that are free."""
    written = []
    for name, ax in _plots(results, metric, log, bounds):
        if results.folder:
            written.append(style.save(ax, results.folder / f"{name}.{kind}"))
        else:
            written.append(_save_as_new(style.render(ax, kind), name, kind))
    return written


def _plots(
    results: Results, metric: str, log: bool, bounds: Sequence[Any]
) -> Iterator[tuple[str, Any]]:
    models = results.models
    for model in models[: figures.MAX_PANELS]:
        ax = style.blank_figure().add_subplot()
        name = "regret" if len(models) == 1 else f"regret-{text.file_name(model)}"
        yield name, figures.curves(results.select(model), ax, metric, log, bounds=bounds)
    for parameter in figures.swept(results):
        ax = style.blank_figure().add_subplot()
        name = f"regret-by-{text.file_name(parameter)}"
        yield name, figures.sweep(results, ax, parameter, metric, log)


def _save_as_new(content: bytes, name: str, kind: str) -> Path:
    folder = Path() if os.access(".", os.W_OK) else Path(tempfile.mkdtemp(prefix="cesaro-"))
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    while True:
        path = folder / f"{next(names)}.{kind}"
        try:
            with path.open("xb") as file:
                file.write(content)
        except FileExistsError:
            continue
        return path
