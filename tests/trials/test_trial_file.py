"""The trial's file under real processes, and the commands that use it."""

import json
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cesaro import ModelError, Trial
from cesaro.cli import app

WRITER = """
import sys
from cesaro import Trial

trial, name = Trial(sys.argv[1]), sys.argv[2]
print("ready", flush=True)
sys.stdin.readline()
for season in range(8):
    plan = trial.recommend({"unit": ["a", "b", "c"], "state": ["poor"] * 3}, season)
    own = plan.assign(unit=plan.unit + name, reward=1, next_state="rich")
    trial.record(own)
    trial.record(plan.assign(reward=2, next_state="poor"))
    print(*plan.action)
"""
VICTIM = """
import sys
from cesaro import Trial
from cesaro.trials._storage.log import TrialLog

def save_and_wait(log, *arguments, save=TrialLog.save):
    log._connection.execute("PRAGMA cache_size = 5")  # So that pages reach the file early.
    save(log, *arguments)
    print("written", flush=True)
    sys.stdin.readline()

TrialLog.save = save_and_wait
Trial(sys.argv[1]).record(sys.argv[2])
"""


def launch(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def run(*arguments):
    return CliRunner().invoke(app, ["trial", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def trial(tmp_path):
    choices = {"states": ["poor", "rich"], "actions": ["maize", "beans"]}
    return Trial.create(tmp_path / "farm #1?.trial", **choices, reward_range=(0, 9), learner="psrl")


def test_two_writers_lose_and_double_nothing(trial):
    with launch(WRITER, trial.path, 1) as one, launch(WRITER, trial.path, 2) as other:
        assert one.stdout.readline() == other.stdout.readline() == "ready\n"
        for writer in (one, other):
            print(file=writer.stdin, flush=True)
        assert one.stdout.read() == other.stdout.read()
    assert one.returncode == other.returncode == 0
    assert trial.history().kind.value_counts().to_dict() == {"recorded": 72, "recommended": 24}


def test_a_kill_in_mid_write_loses_nothing(trial, tmp_path):
    table, header = tmp_path / "outcomes.csv", "unit,season,state,action,reward,next_state\n"
    table.write_text(header + "first,1,poor,beans,3,rich\n")
    trial.record(table)
    table.write_text(header + "".join(f"{k},1,rich,maize,5,poor\n" for k in range(5000)))
    before = trial.path.read_bytes()
    with launch(VICTIM, trial.path, table) as victim:
        assert victim.stdout.readline() == "written\n"
        victim.kill()
    assert trial.path.read_bytes() != before
    assert list(trial.history().unit) == ["first"]
    assert trial.record(table).new == 5000


def test_init_never_overwrites(trial):
    before = trial.path.read_bytes()
    with pytest.raises(ModelError, match="exists already"):
        run("init", trial.path, "--states", "a", "--actions", "b", "--reward-range", 0, 1)
    assert trial.path.read_bytes() == before


@pytest.mark.parametrize("content", [None, b"", b"unit,state\n" * 50])
def test_another_file_is_refused_and_left_alone(tmp_path, content):
    path = tmp_path / "other"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ModelError, match="trial file"):
        Trial(path)
    assert [it.read_bytes() for it in tmp_path.iterdir()] == [content] * (content is not None)


def test_a_newer_format_is_refused(trial):
    with closing(sqlite3.connect(trial.path)) as connection:
        connection.execute("PRAGMA user_version = 5")
    with pytest.raises(ModelError, match=r"version 5 .* upgrade"):
        trial.status()


def test_version_1_opens_whole(tmp_path):
    trial = Trial(shutil.copy(Path(__file__).parent / "version-1.trial", tmp_path))
    kinds = ["recommended"] * 4 + ["recorded"] * 3 + ["corrected", "withdrawn"]
    assert list(trial.history().kind) == kinds
    status = trial.status()
    clay, sand = status.cohorts
    assert (status.reward_range, status.learner) == ((0, 20), "psrl")
    assert [it.mean_reward for it in clay.actions if it.outcomes] == [pytest.approx(7.5)]
    assert [(it.unit, it.missing) for it in clay.pending + sand.pending] == [
        ("Brûlé", "next state"),
        ("Mill", "reward and next state"),
    ]
    stored = trial.history().query("kind == 'recommended'")
    again = trial.recommend(stored[["unit", "season"]])
    assert again.action.tolist() == stored.action.tolist()
    assert trial.path.read_bytes() == (Path(__file__).parent / "version-1.trial").read_bytes()

    before = every_row(trial.path)
    assert len(trial.recommend({"unit": ["Mill"], "state": ["rich"]}, 2028)) == 1
    after = every_row(trial.path)
    for table, rows in before.items():
        assert [new[: len(old)] for old, new in zip(rows, after[table], strict=False)] == rows
    assert (len(after["entries"]), len(after["probabilities"])) == (10, 2)


def test_version_2_opens_whole(tmp_path):
    trial = Trial(shutil.copy(Path(__file__).parent / "version-2.trial", tmp_path))
    status = trial.status()
    assert (status.control, status.margin, status.season_risk) == ("maize", 0.5, 0.23)
    assert [it.action for it in status.cohorts[0].actions if it.retired] == ["lime", "lime"]
    assert list(trial.export().probability) == pytest.approx([0.375] * 3 + [0.25] + [0.5] * 3)
    assert trial.probabilities().units.tolist() == [2, 1, 0, 0, 0, 1, 1, 1, 1, 1]
    assert list(trial.history().kind[-3:]) == ["corrected", "carried", "withdrawn"]
    plan = trial.recommend({"unit": ["Barn", "Brûlé"]}, 2028)
    assert (plan.state.tolist(), plan.action.tolist()) == (["poor"] * 2, ["beans", "maize"])
    trial.amend(restore="lime")
    more = {"unit": range(9), "state": ["poor"] * 9, "cohort": ["clay"] * 9}
    assert "lime" not in set(trial.recommend(more, 2027).action)  # Its limit is reached.


def test_version_2_keeps_every_row_when_it_gets_a_season_risk(tmp_path):
    trial = Trial(shutil.copy(Path(__file__).parent / "version-2.trial", tmp_path))
    before = every_row(trial.path)
    run("amend", trial.path, "--season-risk", "0,05")
    after = every_row(trial.path)
    for table, rows in before.items():
        assert [new[: len(old)] for old, new in zip(rows, after[table], strict=False)] == rows
    assert [row[-1] for row in after["settings"]] == [0.23] * len(before["settings"]) + [0.05]
    assert "in 5% of such trials" in run("status", trial.path).stdout


def test_version_3_opens_whole(tmp_path):
    trial = Trial(shutil.copy(Path(__file__).parent / "version-3.trial", tmp_path))
    status = trial.status()
    assert (status.season_risk, status.margin, len(trial.export())) == (0, 0.2, 60)
    assert (status.cohorts[0].policy, status.cohorts[0].can_stop) == ({"bench": "led"}, True)
    trial.amend(margin=0.3)
    assert trial.status().season_risk == 0
    trial.amend(season_risk=0.23)
    assert not trial.status().cohorts[0].can_stop


def test_version_4_opens_whole(tmp_path):
    trial = Trial(shutil.copy(Path(__file__).parent / "version-4.trial", tmp_path))
    assert list(trial.history().kind[-2:]) == ["withdrawn", "excused"]
    trial.export(tmp_path / "data.csv")
    header, *rows = (tmp_path / "data.csv").read_text().splitlines()
    assert header == "Parcelle;season;state;action;Rendement;next_state;randomized;probability"
    assert [row.split(";")[4] for row in rows] == ["4,5", "6,25"]
    sheet = {"Parcelle": ["A"], "Rendement": [4.5], "Avant": ["labour"]}
    assert trial.record(sheet, 2027).repeated == 1


def test_a_whole_season_can_be_withdrawn_as_unrelated(trial):
    for season in 2027, 2028:
        trial.recommend({"unit": list("abc"), "state": ["poor"] * 3}, season)
    for arguments, message in [((2027,), "or --all"), ((2072, "--all"), "unknown season")]:
        with pytest.raises(ModelError, match=message):
            run("withdraw", trial.path, "--season", *arguments)
    trial.withdraw(["a"], 2027)
    run("withdraw", trial.path, "--season", 2027, "--all", "--unrelated")
    assert trial.withdraw(None, 2027, unrelated=True) == 0
    assert list(trial.history().kind[6:]) == ["withdrawn"] + ["excused"] * 3
    assert set(trial.export().season) == {"2028"}


@pytest.mark.parametrize("risk", [-0.1, 1, 23, "nan", "low"])
def test_a_season_risk_that_is_no_chance_is_refused(trial, risk):
    with pytest.raises(ModelError, match="the season risk"):
        trial.amend(season_risk=risk)


def every_row(path):
    with closing(sqlite3.connect(path)) as file:
        tables = file.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: file.execute(f"SELECT * FROM {name}").fetchall() for (name,) in tables}


def test_a_file_cannot_name_code_to_run(trial, tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit('ran')")
    with closing(sqlite3.connect(trial.path)) as connection, connection:
        connection.execute("UPDATE settings SET learner = ?", [f"{tmp_path / 'mine.py'}:Mine"])
    with pytest.raises(ModelError, match="registered"):
        trial.recommend({"unit": ["a"], "state": ["poor"]}, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_waiting_writer_says_so_and_answers_ctrl_c(trial):
    command = [sys.executable, "-m", "cesaro", "trial", "amend", trial.path, "--margin", "1"]
    with closing(sqlite3.connect(trial.path, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with subprocess.Popen(
            command,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as waiting:
            assert "waiting for another program" in waiting.stderr.readline()
            waiting.send_signal(signal.SIGINT)
            assert waiting.stderr.read() == "interrupted\n"
    assert trial.status().margin is None


def test_a_season_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(
        "init",
        "t",
        "--states",
        "poor, rich",
        "--actions",
        "=1+1,\x1b[2J",
        "--reward-range",
        -5,
        "8,5",
    )
    Path("fields.csv").write_text("My fields\n\nUnit;State\n@a;Poor\nb;poor\n")
    run("recommend", "t", "fields.csv", "--season", "2027", "--out", "plan.csv")
    plan = Path("plan.csv").read_text()
    assert "'=1+1" in plan
    assert "'@a" in plan
    assert run("recommend", "t", "fields.csv", "--season", "2027").stdout == plan

    Path("plan.csv").write_text(filled := plan.replace(";;", ";-2,5;poor"))
    with pytest.raises(ModelError, match="may hold your results"):
        run("recommend", "t", "fields.csv", "--season", "2028", "--out", "plan.csv")
    assert Path("plan.csv").read_text() == filled
    assert "New outcomes: 2" in run("record", "t", "plan.csv").stdout
    shown = run("status", "t").stdout
    assert re.search(r"\\x1b\[2J +1 +50% +-2.50", shown)
    assert "\x1b" not in shown
    assert json.loads(run("status", "t", "--json").stdout)["cohorts"][0]["pending"] == []
    run("withdraw", "t", "b", "--season", "2027")
    assert run("export", "t").stdout.count("\n") == 2
    run("amend", "t", "--control", "=1+1", "--margin", "0,5")
    limited = run("recommend", "t", "fields.csv", "--season", 2028, "--limit", "=1+1=0").stdout
    assert "=1+1" not in limited
    assert "rewards from -5 to 8.5, learner default, control =1+1" in run("status", "t").stdout
    assert run("history", "t").stdout.count("\n") == 8
