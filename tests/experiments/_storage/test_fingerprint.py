import sys

import numpy as np
import pytest
from study_helpers import RIVER

import cesaro
from cesaro.experiments._storage.fingerprint import attributes_of, code_of

SOURCE = """
from dataclasses import dataclass
from functools import cache
import numba
import numpy as np
import cesaro

SCALE = {"bonus": 2.0}
UNUSED = 1

@cache
def helper(x, power=3):
    return x ** power

@numba.njit
def compiled(x):
    return x + 4

class Base:
    floor = 5

@dataclass
class Mine(Base, cesaro.EpisodicLearner):
    rate: float = 0.5

    @property
    def width(self):
        return [6 * it for it in {"a", "b"}]

    def plan(self, statistics, rng):
        return np.sqrt(helper(SCALE["bonus"])) + compiled(7)  # a comment
"""


def code(source):
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return code_of(scope["Mine"]())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2.0", "2.5"),
        ("power=3", "power=2"),
        ("x ** power", "x * power"),
        ("x + 4", "x - 4"),
        ("floor = 5", "floor = 0"),
        ("6 * it", "it * 6"),
        ("np.sqrt", "np.log"),
        ("compiled(7)", "compiled(8)"),
    ],
)
def test_any_change_to_what_a_learner_uses_changes_its_code(old, new):
    assert code(SOURCE.replace(old, new)) != code(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"), [("a comment", "another"), ("UNUSED = 1", "UNUSED = 2\n\n\n")]
)
def test_other_changes_do_not(old, new):
    assert code(SOURCE.replace(old, new)) == code(SOURCE)


def test_a_stated_revision_stands_for_the_code():
    stated = SOURCE.replace("    rate:", "    revision = 1\n    rate:")
    assert code(stated) == code(stated.replace("2.0", "2.5")) == "revision 1 of Mine"
    assert code(stated) != code(stated.replace("revision = 1", "revision = 2"))


def test_classes_that_only_claim_to_be_the_same_are_refused():
    def player(action):
        members = {"revision": 1, "act": lambda *_: action, "observe": lambda *_: None}
        return type("Player", (), members)()

    with pytest.raises(cesaro.ModelError, match="same name and revision"):
        cesaro.compare(RIVER, {"left": player(0), "right": player(1)}, 10, 1)


@pytest.mark.parametrize(
    "lines",
    ["import neighbour\nclass Mine:\n def act(self): return neighbour.f()",
     "class Mine:\n def act(self):\n  from neighbour import f\n  return f()"],
)  # fmt: skip
def test_a_change_in_another_file_of_the_user_counts(lines, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(lines)
    codes = []
    for value in (1, 22, 1):
        (tmp_path / "neighbour.py").write_text(f"def f(): return {value}")
        codes.append(code_of(cesaro.learners.make("mine.py:Mine", folder=tmp_path)))
        sys.modules.pop("neighbour", None)
        cesaro.learners.specs._run_file.cache_clear()
    assert codes[0] == codes[2] != codes[1]


def test_attributes_count_whatever_they_are():
    class Holder:
        def __init__(self, value):
            self.value = value

    class Slotted:
        __slots__ = ("value",)
        __init__ = Holder.__init__

    def values():
        large = np.zeros(5000)
        large[2500] = 1
        rngs = map(np.random.default_rng, (0, 1))
        return [1, 1.5, "1", np.zeros(5000), large, *rngs, lambda: 1, lambda: 2, {1: 2}, RIVER]

    for kind in (Holder, Slotted):
        first, second = ([repr(attributes_of(kind(it))) for it in values()] for _ in range(2))
        assert first == second
        assert len(set(first)) == len(first)
