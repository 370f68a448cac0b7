"""An agent's file: its settings, and every call of `act` and `observe` in order.

An agent is a deterministic function of its seed and its calls, so loading repeats the calls. The
file holds nothing of a learner's internals, and so outlives any change to them.

It is a NumPy archive of plain arrays. ``header`` is a JSON object with the fields of `Header`.
The arrays ``state``, ``action``, ``reward`` and ``next_state`` have one entry per call, with states
and actions as numbers. For a call of `act`, ``action`` is -1, and ``next_state`` is the index in
``offers`` of the actions on offer, or -1 if all were.
"""

import json
import struct
from dataclasses import fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from cesaro._util.files import AnyPath, existing, replacing
from cesaro.errors import ModelError
from cesaro.formats.header import check_version, parse_object
from cesaro.formats.npz import unpack
from cesaro.learners import Learner
from cesaro.learners.registry import LEARNERS
from cesaro.learners.specs import parse
from cesaro.simulation._agent.spaces import Description
from cesaro.simulation._engine.drivers import clone

FORMAT, VERSION = "cesaro-agent", 1
ACT = ALL = -1
CALL = np.dtype([("state", "<i4"), ("action", "<i4"), ("reward", "<f8"), ("next_state", "<i4")])
pack_call = struct.Struct("<iidi").pack
"""The bytes of one `CALL`."""


class Header(BaseModel):
    """What an agent was made with.

    Attributes:
        learner: The learner's registered name, or else the name of its class.
        options: The learner's options that differ from their defaults. None if it is not
            registered, and so must be given again on loading.
        revision: The learner's revision when the file was saved.
        spaces: The states and actions.
        offers: Each set of action numbers that was on offer at some step.
    """

    format: Literal["cesaro-agent"] = "cesaro-agent"
    version: int = VERSION
    learner: str
    options: dict[str, Any] | None
    revision: int | str | None
    spaces: Description
    seed: int
    reward_range: tuple[float, float]
    horizon: int | None
    offers: list[list[int]]


def describe(given: str | Learner) -> dict[str, Any]:
    """The fields of `Header` that name a learner, which has not been started."""
    learner = clone(given)
    assert isinstance(learner, Learner)
    unnamed = {"learner": learner.name, "options": None, "revision": learner.revision}
    if isinstance(given, str) and (spec := parse(given)).source is None:
        name = spec.name
    elif (name := learner.name) not in LEARNERS or LEARNERS[name] is not type(learner):
        return unnamed
    values = {it.name: (getattr(learner, it.name), it.default) for it in fields(learner) if it.init}
    try:
        changed = {
            key: json.loads(json.dumps(value, default=np.ndarray.tolist))
            for key, (value, default) in values.items()
            if value is not default
        }
    except TypeError:
        return unnamed
    return unnamed | {"learner": name, "options": changed}


def write(path: AnyPath, header: Header, calls: bytearray) -> None:
    """Write a whole file, or leave the old one as it was."""
    table = np.frombuffer(bytes(calls), CALL)
    arrays: dict[str, Any] = {name: table[name] for name in CALL.names or ()}
    with replacing(path) as file:
        np.savez_compressed(file, header=json.dumps(header.model_dump()).encode(), **arrays)


def read(path: AnyPath) -> tuple[Header, NDArray[Any]]:
    """The header, and the calls as an array of `CALL`."""
    arrays = unpack(existing(path))
    if "header" not in arrays:
        raise ModelError("this is not the file of an agent")
    content = parse_object(arrays.pop("header").tobytes())
    check_version(content, FORMAT, VERSION)
    try:
        columns = [arrays[name].astype(CALL[name], casting="safe") for name in CALL.names or ()]
        return Header.model_validate(content), np.rec.fromarrays(columns, CALL).reshape(-1)
    except (ValidationError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"this file of an agent is damaged: {error!s:.200}") from None
