"""Models as NumPy archives, which never hold or load a pickle."""

import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import read_array

from cesaro._util.arrays import row_indices
from cesaro._util.files import check_bytes, replacing
from cesaro.errors import ModelError
from cesaro.formats.header import header_of, parse_object, settings_of
from cesaro.formats.loss import warn_of_loss
from cesaro.model.layouts import check_state_ptr
from cesaro.model.mdp import MDP, Settings
from cesaro.model.rows import numbers, whole_numbers

_SPARSE = ("state_ptr", "indptr", "indices", "data", "reward")
_CHANGES_THE_MODEL = re.compile(
    r"(is_)?(done|terminal|terminated|duration|rate|cost|mask|allowed)s?(_states)?", re.IGNORECASE
)
_DAMAGE = ValueError, EOFError, MemoryError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error


def read(path: Path, renormalize: bool = False, layout: str = "sas") -> MDP:
    """Read an archive of sparse rows, or of the arrays P and R in the given `layout`."""
    arrays = unpack(path)
    header = parse_object(arrays.pop("header").tobytes()) if "header" in arrays else {}
    for key in arrays.keys() & Settings.__annotations__.keys() - {"timing"}:
        header[key] = arrays.pop(key).tolist()
    settings = settings_of(header, path, renormalize)
    if arrays.keys() >= set(_SPARSE):
        mdp = _from_rows(arrays, settings)
    elif arrays.keys() >= {"P", "R"}:
        P, R, available = (arrays.pop(key, None) for key in ("P", "R", "available"))
        mdp = MDP(P, R, available=available, layout=layout, **settings)
    else:
        raise ModelError(f"a model needs the arrays P and R, or {', '.join(_SPARSE)}")
    for key in filter(_CHANGES_THE_MODEL.fullmatch, arrays):
        raise ModelError(f"the array {key!r} would be ignored; fold it into P and R, or remove it")
    if arrays:
        warn_of_loss(f"{path}: these arrays are no part of a model: {', '.join(map(repr, arrays))}")
    return mdp


def unpack(path: Path) -> dict[str, Any]:
    """The plain arrays in an archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_bytes(path, sum(member.file_size for member in archive.infolist()))
            return {
                name.removesuffix(".npy"): read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
    except ModelError:
        raise
    except _DAMAGE as error:
        raise ModelError(f"this is not a whole archive of plain arrays: {error}") from None


def _from_rows(arrays: dict[str, Any], settings: Settings) -> MDP:
    """Take the sparse rows out of `arrays`. The reward is per pair or per entry."""
    state_ptr, indptr, indices, data, reward = map(arrays.pop, _SPARSE)
    state_ptr, indptr = check_state_ptr(state_ptr), whole_numbers("indptr", indptr)
    sizes, reward = np.diff(indptr), numbers("reward", reward)
    if len(sizes) != state_ptr[-1] or indptr[0] or indptr[-1] != data.size or (sizes < 0).any():
        raise ModelError(f"indptr should rise from 0 to {data.size} over {state_ptr[-1]} pairs")
    pair = row_indices(indptr)
    reward = reward[pair] if reward.shape == sizes.shape else reward
    actions = arrays.pop("actions", None)
    return MDP.from_outcomes(state_ptr, pair, indices, data, reward, actions=actions, **settings)


def write(mdp: MDP, path: Path) -> None:
    """Write a compressed archive of sparse rows."""
    indptr, indices, data, reward = mdp.outcomes
    per_pair = np.array_equal(reward, mdp.reward.repeat(np.diff(indptr)))
    rows = mdp.state_ptr, indptr, indices, data, mdp.reward if per_pair else reward
    arrays: dict[str, Any] = dict(zip(_SPARSE, rows, strict=True))
    header = np.array(json.dumps(header_of(mdp, path)).encode())
    with replacing(path) as file:
        np.savez_compressed(file, header=header, actions=mdp.actions, **arrays)
