"""Each way of editing a learner must change its fingerprint, and nothing else may."""

import importlib
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from study_helpers import RIVER

import cesaro
from cesaro.experiments._fingerprint import sources
from cesaro.experiments._fingerprint.learner import attributes_of, fingerprint

HEAD = """
import enum, functools, importlib, logging, os, re, sys, threading, types
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
import numba, pydantic
import numpy as np
import cesaro
"""
TAIL = """
class Mine:
    def observe(self, *step): pass
    def act(self, state): return value()
"""

# Each defines `value`, or `learner`. The edit replaces ? by 0 and then by 1, and so the action.
ALONE = {
    "constant": "def value(): return ?",
    "global": "A = ?\ndef value(): return A",
    "dict": "A = {'a': [?]}\ndef value(): return A['a'][0]",
    "array": "A = np.zeros(9999, int); A[5000] = ?\ndef value(): return A[5000]",
    "default": "def value(a=?): return a",
    "keyword default": "def value(*, a=?): return a",
    "keyword's name": "def f(a0=0, a1=0): return a1\ndef value(): return f(a?=1)",
    "closure": "def make(a): return lambda: a\nvalue = make(?)",
    "closed-over function": "def make(f): return lambda: f()\nvalue = make(lambda: ?)",
    "nested class": "def value():\n class A: a = ?\n return A.a",
    "function's attribute": "def value(): return value.a\nvalue.a = ?",
    "decorator object": "class D:\n def __init__(s, f): functools.update_wrapper(s, f); s.a = ?\n"
    " def __call__(s): return s.a\n@D\ndef value(): pass",
    "cache": "@functools.cache\ndef value(): return ?",
    "wrapped partial": "value = functools.update_wrapper(functools.partial(abs, ?), abs)",
    "single dispatch": "@functools.singledispatch\ndef f(a): pass\n"
    "f.register(int, lambda a: ?)\ndef value(): return f(0)",
    "property": "class A:\n @property\n def a(s): return ?\ndef value(): return A().a",
    "class method": "class A:\n @classmethod\n def a(c): return ?\nvalue = A.a",
    "base class": "class B: a = ?\nclass A(B): pass\ndef value(): return A.a",
    "metaclass": "class M(type): a = ?\nclass A(metaclass=M): pass\ndef value(): return A.a",
    "dunder constant": "class A: __a__ = ?\ndef value(): return A.__a__",
    "enum": "class A(enum.Enum): a = ?\ndef value(): return A.a.value",
    "dataclass": "@dataclass\nclass A: a: int = field(default_factory=lambda: ?)\n"
    "def value(): return A().a",
    "make_dataclass": "A = make_dataclass('A', [('a', int, ?)])\ndef value(): return A().a",
    "pydantic": "class A(pydantic.BaseModel): a: int = ?\ndef value(): return A().a",
    "hidden from pickle": "class A:\n def __getstate__(s): return {}\nB = A(); B.a = ?\n"
    "def value(): return B.a",
    "globals()": "A = ?\ndef value(): return globals()['A']",
    "eval": "A = ?\ndef value(): return eval('A')",
    "exec": "S = {}\nexec('def f(): return ?', S)\nvalue = S['f']",
    "module in memory": "M = types.ModuleType('m'); M.a = ?\ndef value(): return M.a",
    "regular expression": "A = re.compile('?')\ndef value(): return int(A.pattern)",
    "library's attribute": "types.cesaro_test = ?\ndef value(): return types.cesaro_test",
    "environment": "os.environ['CESARO_A'] = '?'\ndef value(): return int(os.getenv('CESARO_A'))",
    "data file": "Path('a.txt').write_text('?')\ndef value(): return int(np.loadtxt('a.txt'))",
    "stated revision": "def value(): return ?\nclass B: revision = 1\n#end\nMine.revision = 1",
    "method replaced": "#end\nMine.act = lambda self, state: ?",
    "instance's attribute": "#end\nlearner.act = lambda state: ?",
    "lock and logger": "L, G = threading.Lock(), logging.getLogger('a')\n"
    "def value():\n with L: G.debug(''); return ?",
    "kernel": "@numba.njit\ndef f(): return ?\ndef value(): return f.py_func()",
}

RULE = "def f(): return ?"
WITH_FILES = {
    "module": ("import rules\ndef value(): return rules.f()", {"rules.py": RULE}),
    "from import": ("from rules import f as value", {"rules.py": RULE}),
    "star import": ("from rules import *\nvalue = f", {"rules.py": RULE}),
    "namespace package": ("import pkg.a\ndef value(): return pkg.a.f()", {"pkg/a.py": RULE}),
    "import in a function": ("def value():\n import rules\n return rules.f()", {"rules.py": RULE}),
    "submodule in a function": (
        "def value():\n from pkg import a\n return a.f()",
        {"pkg/__init__.py": "", "pkg/a.py": RULE},
    ),
    "relative import in a function": (
        "from pkg.b import value",
        {"pkg/b.py": "def value():\n from .a import f\n return f()", "pkg/a.py": RULE},
    ),
    "chain of imports": (
        "from b import value",
        {"b.py": "def value():\n import a\n return a.f()", "a.py": RULE},
    ),
    "module as an argument": (
        "import rules\ndef g(m): return m.f()\ndef value(): return g(rules)",
        {"rules.py": RULE},
    ),
    "getattr": ("import rules\ndef value(): return getattr(rules, 'f')()", {"rules.py": RULE}),
    "module as an attribute": (
        "import rules\n#end\nlearner.m = rules\nMine.act = lambda self, state: self.m.f()",
        {"rules.py": RULE},
    ),
    "computed import": (
        "def value(): return importlib.import_module('ru' + 'les'.lower()).f()",
        {"rules.py": RULE},
    ),
    "sys.modules": (
        "import rules\ndef value(): return sys.modules['rules'].f()",
        {"rules.py": RULE},
    ),
    "setting of a module": (
        "import rules\nrules.A = ?\nfrom rules import value",
        {"rules.py": "A = 0\ndef value(): return A"},
    ),
    "setting of a module imported late": (
        "import rules as r\nr.A = ?\ndef value():\n import rules\n return rules.A",
        {"rules.py": "A = 0"},
    ),
    "beside a dist-info": (
        "from rules import f as value",
        {"rules.py": RULE, "other-1.dist-info/RECORD": "other/__init__.py,,"},
    ),
    "installed with --target": (
        "from lib import f as value",
        {"lib/__init__.py": RULE, "lib-1.dist-info/RECORD": "lib/__init__.py,,"},
    ),
    "installed helper": ("from lib import f as value", {"site-packages/lib/__init__.py": RULE}),
    "installed learner": (
        "import lib\n#end\nlearner = lib.Theirs()",
        {
            "site-packages/lib/__init__.py": "class Theirs:\n revision = 1\n"
            " def act(self, state):\n  from lib.a import f\n  return f()",
            "site-packages/lib/a.py": RULE,
        },
    ),
    "installed data": (
        "from lib import value",
        {
            "site-packages/lib/__init__.py": "def value():\n"
            " with open(__file__[:-3]) as file: return int(file.read())",
            "site-packages/lib/__init__": "?",
        },
    ),
}
EDITS = {name: (code, {}) for name, code in ALONE.items()} | WITH_FILES


def script(code):
    before, _, after = code.partition("#end")
    return f"{HEAD}{before}{TAIL}learner = Mine(){after}"


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Makes a learner as a new process would: from a notebook's cell, or from a module."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    libraries = [it for it in sys.path if not sources.is_users_folder(Path(it).absolute())]
    monkeypatch.setattr(sys, "path", [str(tmp_path), str(tmp_path / "site-packages"), *libraries])
    monkeypatch.setenv("CESARO_A", "")
    monkeypatch.setattr("types.cesaro_test", 0, raising=False)

    def forget():
        for name in list(sys.modules):
            if name.partition(".")[0] in ("mine", "rules", "pkg", "a", "b", "lib"):
                del sys.modules[name]

    def make(text, files=(), notebook=True):
        forget()
        for name, content in dict(files).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(content)
        if not notebook:
            Path("mine.py").write_text(text)
        importlib.invalidate_caches()
        if not notebook:
            return importlib.import_module("mine").learner
        exec(text, scope := {"__name__": "__main__"})
        return scope["learner"]

    yield make
    forget()


@pytest.mark.parametrize("notebook", [True, False], ids=["notebook", "file"])
@pytest.mark.parametrize("way", EDITS)
def test_an_edit_changes_the_fingerprint_and_a_comment_does_not(way, notebook, build):
    code, files = EDITS[way]
    found = []
    for action, comments in ((0, ""), (1, ""), (0, "# a comment\n" * 300)):
        edited = {name: text.replace("?", str(action)) for name, text in files.items()}
        learner = build(comments + script(code).replace("?", str(action)), edited, notebook)
        found.append(fingerprint(learner))
        assert (found[-1].doubt, learner.act(0)) == (None, action)
    assert found[0].code == found[2].code != found[1].code


def test_fingerprints_are_the_same_in_another_process(tmp_path):
    codes = [script(code).replace("?", "0") for code in ALONE.values()]
    program = (
        "from cesaro.experiments._fingerprint.learner import fingerprint\n"
        f"for text in {codes!r}:\n"
        " exec(text, scope := {'__name__': '__main__'})\n"
        " print(fingerprint(scope['learner']).code)"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}
        ).splitlines()
        for seed in "12"
    )
    assert first == second
    assert len(first) == len(ALONE)


def test_the_rest_of_a_script_or_notebook_does_not_count(build):
    usual = (
        "from scipy.stats import norm\nM = cesaro.load('riverswim')\ndef value(): return norm, M"
    )
    first = fingerprint(build(script(usual)))
    np.random.seed(1)  # noqa: NPY002
    later = build(script(usual) + "\nseeds = 8\ncesaro.solve(M)\ndef plot(): pass")
    assert fingerprint(later).code == first.code


def test_a_module_that_is_edited_but_not_reloaded_matches_neither_version(build):
    text = script("from rules import f as value")
    learner = build(text, {"rules.py": "def f(): return 0"})
    old = fingerprint(learner).code
    Path("rules.py").write_text("def f(): return 1")
    stale = fingerprint(learner).code
    assert len({old, stale, fingerprint(build(text)).code}) == 3


def test_stored_runs_follow_an_edit_to_a_helper_and_its_undoing(build):
    text = script("import pkg.a\ndef value(): return pkg.a.f()")
    for action, n_computed in ((0, 2), (0, 0), (1, 2), (0, 0)):
        learner = build(text, {"pkg/a.py": f"def f(): return {action}"}, notebook=False)
        results = cesaro.compare(RIVER, learner, 50, 2, out="out")
        assert results.n_computed == n_computed
        assert results["Mine"].regret[0, -1] == cesaro.simulate(RIVER, learner, 50).regret[-1]


def test_what_cannot_be_digested_is_computed_again_with_a_notice(build, capsys):
    learner = build(script("A = (0 for _ in range(999))\ndef value(): return next(A)"))
    assert [cesaro.compare(RIVER, learner, 9, 2, out="out").n_computed for _ in "ab"] == [2, 2]
    assert "not reused, as it depends on an object of type generator" in capsys.readouterr().err


def test_a_kernel_that_was_compiled_with_an_earlier_global_is_in_doubt(build):
    learner = build(script("A = 0\n@numba.njit\ndef value(): return A"))
    assert (fingerprint(learner).doubt, learner.act(0), fingerprint(learner).doubt) == (
        None,
        0,
        None,
    )
    learner.act.__globals__["A"] = 1
    assert learner.act(0) == 0
    assert "compiled with earlier values" in fingerprint(learner).doubt


def test_a_built_in_learner_goes_by_its_revision_unless_it_is_patched(monkeypatch):
    for name, kind in cesaro.learners.registry.LEARNERS.items():
        assert fingerprint(cesaro.learners.make(name)).code == f"revision {kind.revision}"
    monkeypatch.setattr(cesaro.EpisodicLearner, "start", lambda *_: None)
    assert fingerprint(cesaro.learners.make("uniform")).code.startswith("code ")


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
        simple = [1, 1.5, "1", {1: 2}, threading.Lock()]
        return [*simple, np.zeros(5000), large, *rngs, lambda: 1, lambda: 2, RIVER]

    for kind in (Holder, Slotted):
        first, second = ([repr(attributes_of(kind(it))) for it in values()] for _ in range(2))
        assert first == second
        assert len(set(first)) == len(first)
