"""Choosing the curves of a results folder to show together.

A folder may hold several studies, in which one label stood for different models or learners. The
newest meaning keeps the label; older ones are hidden, or labelled ``(earlier 1)`` and so on.
"""

from pathlib import Path
from typing import NamedTuple

from cesaro.experiments._storage import results_store
from cesaro.experiments._storage.manifest import Entry, Manifest, Study
from cesaro.experiments.results.series import Series


class Selection(NamedTuple):
    """The curves to show, the studies that made them, and how many earlier ones are left out."""

    series: list[Series]
    studies: list[Study]
    n_earlier: int


def select(folder: Path, history: bool) -> Selection:
    """Read the newest curve of each pair of labels and, with `history`, the earlier ones."""
    manifest = results_store.read_manifest(folder)
    labelled, n_earlier = _label(manifest, history)
    runs = results_store.read_runs(folder, manifest, {entry.recipe for entry in labelled})
    asked: dict[str, set[int]] = {key: set() for key in runs}
    covered: dict[str, set[int]] = {key: set() for key in runs}
    studies = []
    for study in reversed(manifest.studies):
        seeds, contributes = set(study.seed_list), False
        for key in {entry.recipe for entry in study.entries} & runs.keys():
            contributes |= not asked[key] or bool((seeds & runs[key].keys()) - covered[key])
            asked[key] = asked[key] or seeds
            covered[key] |= seeds
        studies += [study] * contributes
    series = []
    for entry in labelled:
        recipe, own = manifest.recipes[entry.recipe], runs[entry.recipe]
        shown = sorted(asked[entry.recipe] | own.keys())
        series.append(Series.gather(entry, recipe, manifest.schedules[recipe.schedule], shown, own))
    return Selection(series, studies[::-1], n_earlier)


def _label(manifest: Manifest, history: bool) -> tuple[list[Entry], int]:
    """The entries to show, newest study first, and the number of earlier ones left out."""
    models: dict[object, list[object]] = {}
    learners: dict[object, list[object]] = {}
    entries, known = [], set[str]()
    earlier: set[str] = set()
    for study in reversed(manifest.studies):
        for entry in study.entries:
            if entry.recipe in known:
                continue
            it = manifest.recipes[entry.recipe]
            model = _numbered(
                entry.model,
                (it.kind, it.engine, it.model, it.schedule),
                models.setdefault(entry.model, []),
            )
            learner = _numbered(
                entry.learner,
                (it.learner, it.code, it.options),
                learners.setdefault((it.kind, entry.learner), []),
            )
            if history or (model, learner) == (entry.model, entry.learner):
                entries.append(Entry(model=model, learner=learner, recipe=entry.recipe))
            else:
                earlier.add(entry.recipe)
        known |= {entry.recipe for entry in study.entries}
    return entries, len(earlier)


def _numbered(label: str, meaning: object, meanings: list[object]) -> str:
    if meaning not in meanings:
        meanings.append(meaning)
    return f"{label} (earlier {age})" if (age := meanings.index(meaning)) else label
