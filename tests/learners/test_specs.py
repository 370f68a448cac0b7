"""The ways to name a learner."""

import sys

import pytest
from typer.testing import CliRunner

import cesaro
from cesaro.cli import app
from cesaro.learners import LEARNERS, PSRL, make
from cesaro.learners.specs import parse

SOURCE = '''
from dataclasses import dataclass
from pathlib import Path
import cesaro

Path(__file__).with_suffix(".ran").touch()

@dataclass
class Last(cesaro.EpisodicLearner):
    """Plays the last action."""

    scale: float = 1.0
    tag: str = ""

    def plan(self, statistics, rng):
        return cesaro.Plan(self.problem.n_actions - 1)

class Bare:
    def __init__(self, size=1, loud=False):
        self.size, self.loud = size, loud
'''


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_learners.py").write_text(SOURCE)
    yield tmp_path
    sys.modules.pop("my_learners", None)


def install(folder, package, lines):
    info = folder / f"{package}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text("\n".join(["[cesaro.learners]", *lines]))
    sys.path.append(str(folder))


@pytest.mark.parametrize(
    ("spec", "parts"),
    [
        (" psrl: alpha = 1", (None, "psrl", {"alpha": "1"})),
        ("plug-in:table=a.py", (None, "plug-in", {"table": "a.py"})),
        ("a.b:C", ("a.b", "C", {})),
        ("a:C:x=1,y=2", ("a", "C", {"x": "1", "y": "2"})),
        ("C:\\my work\\a.py:C:x=1", ("C:\\my work\\a.py", "C", {"x": "1"})),
        ("n=3/a.py:C", ("n=3/a.py", "C", {})),
    ],
)
def test_a_spec_is_split_into_source_name_and_options(spec, parts):
    assert parse(spec) == parts


@pytest.mark.parametrize("source", ["my_learners.py", "my_learners"])
def test_a_class_is_named_by_its_file_or_its_module(folder, monkeypatch, source):
    run = cesaro.simulate(cesaro.envs.riverswim(3), f"{source}:Last", 20, record=True)
    assert set(run.actions) == {1}
    monkeypatch.chdir(folder.parent)
    made = make(f"{source}:Last:scale=2,tag=7", {"scale": 3}, folder=folder)
    assert (made.scale, made.tag) == (3.0, "7")
    assert vars(make(f"{source}:Bare:size=4,loud=true", folder=folder)) == {"size": 4, "loud": True}


def test_a_file_is_run_again_only_after_an_edit(folder):
    first = make("my_learners.py:Last")
    assert type(make("my_learners.py:Last")) is type(first)
    (folder / "my_learners.py").write_text(SOURCE.replace("1.0", "2.0"))
    assert make("my_learners.py:Last").scale == 2


@pytest.mark.parametrize("spec", ["my_learners.py:Last", "my_learners:Last"])
def test_registered_only_runs_no_code(folder, spec):
    with pytest.raises(cesaro.ModelError, match="would run the code in my_learners"):
        make(spec, registered_only=True)
    assert not (folder / "my_learners.ran").exists()


def test_entry_points_are_registered_and_listed(folder):
    install(folder, "one", ["last = my_learners:Last", "psrl = my_learners:Last", "gone = no:No"])
    assert LEARNERS.all_names()[-2:] == ["gone", "last"]
    assert make("last:scale=2", registered_only=True).scale == 2
    assert type(make("psrl")) is PSRL
    listed = CliRunner().invoke(app, ["list", "learners"])
    assert "Plays the last action." in listed.stdout
    assert "cannot import the learner gone" in listed.stderr
    install(folder, "two", ["last = my_learners:Bare"])
    with pytest.raises(cesaro.ModelError, match="my_learners:Bare and my_learners:Last"):
        make("last")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("psrl:alpha", "should be written key=value"),
        ("pslr:alpha", "did you mean 'psrl'"),
        ("my_learners.py", "name the learner's class too"),
        ("my_learners:Lst", "did you mean 'Last'"),
        ("my_learners:Last:scal=1", "did you mean 'scale'"),
        ("absent.py:Last", "there is no file"),
        ("broken.py:Last", r"No module named 'absent_package' \(broken.py, line 1\)"),
    ],
)
def test_a_bad_spec_is_explained(folder, spec, message):
    (folder / "broken.py").write_text("import absent_package")
    with pytest.raises(cesaro.ModelError, match=message):
        make(spec)
