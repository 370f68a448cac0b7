"""From results to the plain data that `cesaro.plots` draws."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from cesaro._util import options, text
from cesaro.errors import ModelError, unknown
from cesaro.experiments.results import statistics
from cesaro.experiments.results.series import METRICS, Series
from cesaro.plots import regret, style

if TYPE_CHECKING:
    from cesaro.experiments.results.results import Results

MAX_PANELS = 24
_OPTION = re.compile(r"[:,]\s*(\w+)\s*=\s*([^,]*)")


def panels(results: "Results", ax: Axes | None, draw: Callable[..., Axes], *settings: Any) -> Any:
    """Call ``draw(results, ax, *settings)`` for each model."""
    models = results.models
    if len(models) == 1:
        return draw(results, ax, *settings)
    if not models or ax is not None or len(models) > MAX_PANELS:
        raise ModelError(f"these results have {len(models)} models; choose with select(models)")
    n_columns = min(len(models), 2 if len(models) <= 4 else 3)
    n_rows = math.ceil(len(models) / n_columns)
    figure = style.blank_figure((5.4 * n_columns, 3.8 * n_rows), shown=True)
    drawn = [
        draw(results.select(model), figure.add_subplot(n_rows, n_columns, place), *settings)
        for place, model in enumerate(models, 1)
    ]
    return np.array(drawn)


def _with_counts(label: str, members: Iterable[Series]) -> str:
    """A label, and how many of the runs behind it failed, diverged or are pending."""
    totals = sum((Counter(series.counts()) for series in members), Counter[str]())
    counts = [f"{count:,} {fate}" for fate, count in totals.items()]
    return f"{label} ({', '.join(counts)})" if counts else label


def _label(series: Series) -> str:
    return _with_counts(series.learner, [series])


def _runs(results: "Results") -> str:
    sizes = sorted({len(series.seeds) for series in results.series})
    return f"{sizes[0]:,} to " * (len(sizes) > 1) + text.counted(sizes[-1], "run")


def _mean_caption(results: "Results", level: float) -> str:
    banded = any(len(series.seeds) > 1 for series in results.series)
    return f"mean of {_runs(results)}" + banded * f", with its {100 * level:g}% confidence interval"


def curves(
    results: "Results",
    ax: Axes | None,
    metric: str = "pseudo_regret",
    log: bool | str = False,
    band: str = "ci",
    level: float = 0.95,
    bounds: Any = (),
) -> Axes:
    """The regret curves of one model."""
    level = options.check("level", level, options.Level)
    captions = {
        "ci": _mean_caption(results, level),
        "quantiles": f"median of {_runs(results)}, and the central {100 * level:g}% of them",
        "none": f"mean of {_runs(results)}",
    }
    if band not in captions:
        raise unknown("band", band, captions)
    lines = []
    for series in results.series:
        values = series.curves(metric)
        if band == "quantiles":
            middle, low, high = statistics.quantiles(
                values, [0.5, (1 - level) / 2, (1 + level) / 2]
            )
        else:
            middle, low, high = statistics.mean_interval(values, level)
        place = results.places[series.learner]
        line = regret.Line(_label(series), series.times, middle, low, high, place)
        lines.append(line._replace(low=None, high=None) if band == "none" else line)
    times, references = results.series[0].times, {}
    for given in bounds if isinstance(bounds, list | tuple) else [bounds]:
        bound = results.subject().bound(given, int(times[-1])) if isinstance(given, str) else given
        references[bound.label] = times, bound.curve(times)
    return regret.regret_curves(
        lines,
        ax,
        title=results.models[0],
        caption=captions[band],
        quantity=METRICS[metric],
        log=log,
        bounds=references,
    )


def finals(results: "Results", ax: Axes | None, metric: str = "pseudo_regret") -> Axes:
    """The spread of one model's final regrets."""
    samples = [
        regret.Sample(_label(series), series.curves(metric)[:, -1], results.places[series.learner])
        for series in results.series
    ]
    quantity = f"{METRICS[metric]} after {results.series[0].times[-1]:,} steps"
    return regret.final_regrets(samples, ax, title=results.models[0], quantity=quantity)


def _without(label: str, parameter: str) -> tuple[str, Any]:
    """A label less one of its options, and that option's value or None."""
    for found in _OPTION.finditer(label):
        if found[1] == parameter:
            rest = label[found.end() :]
            rest = found[0][0] + rest[1:] if rest else ""
            return label[: found.start()] + rest, found[2].strip()
    return label, None


def swept(results: "Results") -> list[str]:
    """The options that take several values in labels that are otherwise the same."""
    values = defaultdict(set)
    for label in [*results.models, *results.learners]:
        for name, _ in _OPTION.findall(label):
            rest, value = _without(label, name)
            values[name, rest].add(value)
    return list(dict.fromkeys(name for (name, _), own in values.items() if len(own) > 1))


def sweep(
    results: "Results",
    ax: Axes | None,
    parameter: str,
    metric: str = "pseudo_regret",
    log: bool | str = False,
    level: float = 0.95,
) -> Axes:
    """Mean final regret against an option. Learners that lack it are level lines."""
    level = options.check("level", level, options.Level)
    points: dict[tuple[str, str], list[tuple[Any, Series]]] = defaultdict(list)
    of_models = any(_without(label, parameter)[1] is not None for label in results.models)
    parted = [_without(label, parameter) for label in results.learners]
    families = {rest for rest, value in parted if value is not None}
    for series in results.series:
        model, learner = series.model, series.learner
        if of_models:
            model, value = _without(model, parameter)
        else:
            learner, value = _without(learner, parameter)
            if value is None and learner in families:
                value = series.recipe.resolved.get(parameter)
                if value is None:  # It has no place on the axis, so it is a level of its own.
                    learner += f" ({parameter} unset)"
        if value is not None or not of_models:
            points[model, learner].append((value, series))
    if all(value is None for own in points.values() for value, _ in own):
        raise unknown("swept option", parameter, swept(results))
    models = list(dict.fromkeys(model for model, _ in points))
    lines = []
    for (model, learner), own in points.items():
        values, members = zip(*own, strict=True)
        ends = [statistics.mean_interval(it.curves(metric)[:, -1], level) for it in members]
        label = learner if len(models) == 1 else f"{learner} on {model}"
        label = _with_counts(label, members)
        x = None if values[0] is None else [str(value) for value in values]
        (mean, low, high), place = np.array(ends).T, results.places[members[0].learner]
        lines.append(regret.Line(label, x, mean, low, high, place, models.index(model)))
    return regret.parameter_sweep(
        lines,
        ax,
        title=models[0] if len(models) == 1 else "",
        caption=_mean_caption(results, level),
        parameter=parameter,
        quantity=f"final {METRICS[metric]}",
        log=log,
    )
