"""The header of a JSON, NPZ or DRN file: the format's version, and the model's settings."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cesaro._util.options import Finite, check
from cesaro.errors import ModelError, refuse_newer, unknown
from cesaro.formats.loss import warn_of_loss
from cesaro.model.durations import Timing
from cesaro.model.labels import TypedTexts, action_texts
from cesaro.model.mdp import MDP, Settings
from cesaro.model.start import start_distribution

FORMAT, VERSION = "cesaro-mdp", 2
"""Version 2 adds typed labels and timing. A model that has neither is written as version 1."""

_Label = str | int | float
_FIELDS = {
    "name": str,
    "start": int | str | list[Finite] | dict[str, Finite],
    "noise": str,
    "deviation": Finite,
    "concentration": Finite,
    "reward_range": list[Finite],
    "state_labels": list[_Label],
    "action_labels": list[_Label] | list[list[_Label]],
    "grid_map": list[str],
    "typed_labels": list[Literal["state", "action"]],
    "reduced_step": Finite,
    "reduced_durations": list[Finite],
}


def header_of(mdp: MDP, path: Path) -> dict[str, Any]:
    """The format's version and a model's settings, as plain JSON values."""
    support, pairs = np.flatnonzero(mdp.start), mdp.pair_labels
    fields: dict[str, Any] = {"name": mdp.name, **mdp.settings, "timing": None}
    fields["start"] = int(support[0]) if len(support) == 1 else mdp.start.tolist()
    fields["state_labels"] = mdp.state_labels
    fields["action_labels"] = pairs and action_texts(pairs, mdp.state_ptr, mdp.actions)
    fields["typed_labels"] = typed_kinds(mdp, path) or None
    if mdp.timing:
        fields["reduced_step"], durations = mdp.timing
        fields["reduced_durations"] = None if durations is None else durations.tolist()
    header = {"format": FORMAT, "version": VERSION if fields["typed_labels"] or mdp.timing else 1}
    return header | {key: value for key, value in fields.items() if value is not None}


def typed_kinds(mdp: MDP, path: Path) -> list[str]:
    """Which of "state" and "action" have typed labels. Warn of any that a file cannot keep."""
    kinds = []
    for kind, names in ("state", mdp.state_names), ("action", mdp.pair_names):
        if names and names.typed:
            kinds.append(kind)
            if lost := names.unreadable_type():
                warn_of_loss(f"{path} holds only the text of {kind}s that have a {lost.__name__}")
    return kinds


def parse_object(text: str | bytes) -> dict[str, Any]:
    """The JSON object in a text."""

    def distinct(items: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(items)) < len(items):
            repeated = Counter(key for key, _ in items).most_common(1)[0][0]
            raise ValueError(f"the key {repeated!r} is there twice")
        return found

    try:
        content = json.loads(
            text, object_pairs_hook=distinct, parse_int=_integer, parse_float=_float
        )
    except (ValueError, RecursionError) as error:
        raise ModelError(f"this is not valid JSON: {error}") from None
    if not isinstance(content, dict):
        raise ModelError(f"expected a JSON object in braces, not a {type(content).__name__}")
    return content


# Python answers Ctrl-C only between its own instructions, and json's parser would run none.
def _integer(numeral: str) -> int:
    return int(numeral)


def _float(numeral: str) -> float:
    return float(numeral)


def check_version(header: dict[str, Any], kind: str = FORMAT, newest: int = VERSION) -> None:
    """Refuse what another program or a later release wrote."""
    if header.get("format", kind) != kind:
        raise ModelError(f"the format is {header['format']!r:.60}, not {kind!r}")
    refuse_newer("the file", check("version", header.get("version", newest), int), newest)


def settings_of(header: dict[str, Any], path: Path, renormalize: bool) -> Settings:
    """The inverse of `header_of`. A model without a name takes its file's."""
    check_version(header)
    settings: Any = {"renormalize": renormalize}
    for key, value in header.items():
        if key not in (*_FIELDS, "format", "version"):
            raise unknown("key", key, _FIELDS)
        if key in _FIELDS and value is not None:
            settings[key] = check(key, value, _FIELDS[key])
    for kind in settings.pop("typed_labels", ()):
        if texts := settings.get(f"{kind}_labels"):
            settings[f"{kind}_labels"] = TypedTexts(texts)
            if kind == "state" and isinstance(settings.get("start"), int):  # It is no label here.
                settings["start"] = start_distribution(settings["start"], len(texts))
    if settings.keys() & {"reduced_step", "reduced_durations"}:
        step, durations = settings.pop("reduced_step", 0), settings.pop("reduced_durations", None)
        settings["timing"] = Timing(step, durations)
    if settings.get("name", "mdp") == "mdp":
        settings["name"] = path.stem
    return settings  # type: ignore[no-any-return]
