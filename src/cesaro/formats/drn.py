"""DRN, the explicit format of the Storm model checker.

Settings that DRN has no place for, such as the noise, are written as JSON in a comment.
"""

import json
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from cesaro._util.arrays import index_in_row, row_indices
from cesaro._util.files import read_text, replacing
from cesaro.errors import ModelError, unknown
from cesaro.formats.header import header_of, parse_object, settings_of
from cesaro.formats.loss import warn_of_loss
from cesaro.model import MDP, layouts

_COMMENT = "// cesaro: "
_HEAD = re.compile(r"(state|action)\s+([^\s\[]+)\s*(?:![^\s\[]+\s*)?(?:\[([^\]]*)\])?(.*)")
_Lines = Iterator[tuple[int, str]]


@dataclass
class _Body:
    """The states, choices and transitions below ``@model``, as they are read."""

    reward_index: int
    n_rewards: int
    placeholders: dict[str, str]
    is_chain: bool
    state_ptr: list[int] = field(default_factory=list)
    indptr: list[int] = field(default_factory=list)
    successors: "array[int]" = field(default_factory=lambda: array("q"))
    probabilities: "array[float]" = field(default_factory=lambda: array("d"))
    rewards: list[float] = field(default_factory=list)
    initial: list[int] = field(default_factory=list)
    state_names: list[str] = field(default_factory=list)
    action_names: list[str] = field(default_factory=list)
    state_rewards: list[float] = field(default_factory=list)

    def add(self, line: str) -> None:
        """Take in one line, or raise a `ValueError`."""
        if line[0].isdigit():
            if not self.state_ptr or self.state_ptr[-1] == len(self.indptr):
                if not self.is_chain:
                    raise ValueError("a transition comes before its action")
                self.add("action 0")
            successor, _, probability = line.partition(":")
            self.successors.append(int(successor))
            self.probabilities.append(self._number(probability))
        elif line.startswith("//"):
            if line.startswith("//[") and self.state_names:
                values = map(str.strip, line[2:].strip("[]").split("&"))
                self.state_names[-1] = " & ".join(filter(None, values))
        elif not (head := _HEAD.fullmatch(line)):
            raise ValueError("expected a state, an action or a transition")
        elif head[1] == "state":
            if head[2] != str(len(self.state_ptr)):
                raise ValueError(f"expected state {len(self.state_ptr)}")
            names = [name.strip('"') for name in re.findall(r'"[^"]*"|\S+', head[4])]
            if "init" in names:
                self.initial.append(len(self.state_ptr))
            self.state_names.append(" ".join(name for name in names if name != "init"))
            self.state_ptr.append(len(self.indptr))
            self.state_rewards.append(self._reward(head[3]))
        elif not self.state_ptr:
            raise ValueError("an action comes before its state")
        else:
            self.action_names.append(head[2])
            self.indptr.append(len(self.successors))
            self.rewards.append(self._reward(head[3]))

    def _reward(self, listed: str | None) -> float:
        if listed is None:
            return 0.0
        if len(values := listed.split(",")) != self.n_rewards:
            raise ValueError(f"expected {self.n_rewards} rewards in the brackets")
        return self._number(values[self.reward_index])

    def _number(self, text: str) -> float:
        """The value of a decimal, a fraction, or a placeholder such as ``$7``."""
        try:
            return float(text)
        except ValueError:
            numeral = self.placeholders.get(text := text.strip(), text).strip("() ")
        if numeral.startswith("$"):
            raise ValueError(f"{numeral} is not listed under @placeholders")
        try:
            return float(Fraction(re.sub(r"[()\s]", "", numeral)) if "/" in numeral else numeral)
        except (ValueError, ZeroDivisionError):
            raise ValueError("this is not a number") from None


def read(path: Path, renormalize: bool = False, reward_model: str | None = None) -> MDP:
    """Read an MDP, a DTMC or a CTMC. A pair's reward is its state's plus its action's.

    In a CTMC, a state's reward is per unit of time, and its action's is paid at each transition.
    `reward_model` chooses among several. Several initial states are taken as equally likely.
    """
    text = read_text(path)
    stripped = enumerate(map(str.strip, text.split("\n")), 1)
    lines = ((number, line) for number, line in stripped if line)
    sections, header = _read_sections(lines)
    names = _reward_names(text, sections.get("reward_models", []))
    if reward_model is None and len(names) > 1:
        raise ModelError(
            f"there are several reward models ({', '.join(map(repr, names))}); "
            f"choose one, as in {path}:reward_model=NAME"
        )
    if reward_model is not None and reward_model not in names:
        raise unknown("reward model", reward_model, names)
    listed = " ".join(sections.get("placeholders", []))
    body = _Body(
        0 if reward_model is None else names.index(reward_model),
        len(names) or 1,
        dict(re.findall(r"(\$\w+)\s*:([^$]*)", listed)),
        sections["type"][0].upper() != "MDP",
    )
    for number, line in lines:
        try:
            body.add(line)
        except (ValueError, OverflowError) as error:
            raise ModelError(f"{path}, line {number}, {line!r:.60}: {error}") from None
    for section, found in ("nr_states", len(body.state_ptr)), ("nr_choices", len(body.indptr)):
        if (claimed := " ".join(sections.get(section, [str(found)]))) != str(found):
            raise ModelError(f"@{section} is {claimed!r:.40}, but the file holds {found}")

    if not names and not any(body.rewards + body.state_rewards):
        warn_of_loss(f"{path} has no reward model, so every reward is 0")
    state_ptr = [*body.state_ptr, len(body.indptr)]
    pair = row_indices(np.array([*body.indptr, len(body.successors)]))
    actions = header.pop("actions", None)
    settings = settings_of(header or _labels(body, state_ptr), path, renormalize)
    if body.initial and "start" not in settings:
        settings["start"] = np.bincount(body.initial, None, len(body.state_ptr)) / len(body.initial)
    reward, of_state = np.array(body.rewards), np.repeat(body.state_rewards, np.diff(state_ptr))
    has_rates = sections["type"][0].upper() == "CTMC"
    paid = reward if has_rates else of_state + reward
    outcomes = body.successors, body.probabilities, paid[pair]
    raw = layouts.from_outcomes(state_ptr, pair, *outcomes, actions)
    return MDP.from_rows(raw._replace(reward_rate=of_state if has_rates else None), settings)


def _read_sections(lines: _Lines) -> tuple[dict[str, list[str]], dict[str, Any]]:
    """The words under each ``@section`` above the model, and Cesaro's header if there is one."""
    sections: dict[str, list[str]] = {}
    header: dict[str, Any] = {}
    words: list[str] = []
    for _, line in lines:
        if line == "@model":
            break
        if line.startswith(_COMMENT):
            header = parse_object(line.removeprefix(_COMMENT))
        elif line.startswith("@"):
            section, _, rest = line[1:].partition(":")
            sections[section.strip()] = words = rest.split()
        elif not line.startswith("//"):
            words.extend(line.split())
    else:
        raise ModelError("this is not a DRN file: it has no line @model")
    if (kind := " ".join(sections.get("type", []))).upper() not in ("MDP", "DTMC", "CTMC"):
        raise ModelError(f"the @type is {kind!r:.40}, but should be MDP, DTMC or CTMC")
    if sections.get("parameters") or "interval" in str(sections.get("value_type")).lower():
        raise ModelError("the model has parameters or intervals, but should have plain numbers")
    return sections, header


def _reward_names(text: str, names: list[str]) -> list[str]:
    """The reward models' names, with empty text for the unnamed one, if the brackets show one.

    Storm writes each name and then a space, so only the spaces tell where the unnamed one stands.
    """
    first_brackets = r"(?m)^\s*(?:state|action)\s+[^\s\[]+\s*(?:!\S+\s*)?\[(.*?)\]"
    rewards = re.search(first_brackets, text) if names else None
    line = re.search(r"@reward_models *\n(.*)", text)
    if not (rewards and line) or rewards[1].count(",") != len(names):
        return names
    spaced = [*line[1].split(" "), ""][: len(names) + 1]
    return spaced if [it for it in spaced if it] == names else names


def _labels(body: _Body, state_ptr: list[int]) -> dict[str, Any]:
    """Storm's valuations or labels, if they tell all states apart, and its actions' names."""
    labels: dict[str, Any] = {}
    if all(body.state_names) and len(set(body.state_names)) == len(body.state_names):
        labels["state_labels"] = body.state_names
    if not all(name.isdigit() or name == "__NOLABEL__" for name in set(body.action_names)):
        labels["action_labels"] = lists = []
        for first, end in pairwise(state_ptr):
            own = [
                str(place) if name == "__NOLABEL__" else name
                for place, name in enumerate(body.action_names[first:end])
            ]
            repeats = len(set(own)) < len(own)
            lists.append([f"{name} #{place}" for place, name in enumerate(own)] if repeats else own)
    return labels


def write(mdp: MDP, path: Path) -> None:
    """Write an MDP whose one reward model, "reward", holds each pair's mean."""
    if (mdp.outcomes.reward != mdp.reward.repeat(np.diff(mdp.outcomes.indptr))).any():
        warn_of_loss(
            f"{path} holds only each pair's mean reward, as DRN has no rewards per transition; "
            "gains and biases are unchanged"
        )
    header, initial = header_of(mdp, path), mdp.start > 0
    if (mdp.start == initial / initial.sum()).all():
        del header["start"]
    if (mdp.actions != index_in_row(mdp.state_ptr)).any():
        header["actions"] = mdp.actions.tolist()
    entries = list(map("\t\t{} : {!r}\n".format, mdp.indices.tolist(), mdp.data.tolist()))
    state_ptr, indptr, rewards = mdp.state_ptr.tolist(), mdp.indptr.tolist(), mdp.reward.tolist()
    with replacing(path) as file:
        file.write(
            f"{_COMMENT}{json.dumps(header)}\n@type: MDP\n@parameters\n\n@reward_models\nreward\n"
            f"@nr_states\n{mdp.n_states}\n@nr_choices\n{mdp.n_pairs}\n@model\n".encode()
        )
        for state, (first, end) in enumerate(pairwise(state_ptr)):
            block = [f"state {state} [0]{' init' if initial[state] else ''}\n"]
            for pair in range(first, end):
                name = re.sub(r"\W", "_", mdp.action_label(pair), flags=re.ASCII) or "_"
                block.append(f"\taction {name} [{rewards[pair]!r}]\n")
                block += entries[indptr[pair] : indptr[pair + 1]]
            file.write("".join(block).encode())
