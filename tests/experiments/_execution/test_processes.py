"""Real processes, real signals, and a real Dask cluster on the loopback interface."""

import importlib
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from study_helpers import RIVER, Drifter, assert_same, wait_for

import cesaro
from cesaro.experiments import study
from cesaro.experiments._execution import dask, queue, runner, serialization
from cesaro.experiments._fingerprint.learner import fingerprint
from cesaro.experiments._kinds.mdp import MDPAdapter

psutil = pytest.importorskip("psutil")

# No main guard, and a learner that no other process could import.
SCRIPT = """
import os, sys, time
from pathlib import Path
import numpy as np
import cesaro

class Sleeper(cesaro.EpisodicLearner):
    def plan(self, statistics, rng):
        if statistics.time and Path("slow").exists():
            Path("pids", str(os.getpid())).touch()
            time.sleep(0.05)
        return cesaro.Plan(rng.integers(2, size=4), max_length=100)

def study(**settings):
    return cesaro.compare("riverswim:n=4", Sleeper(), 500, 400, **settings)
"""


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_stopped_study_leaves_no_worker_and_resumes_exactly(stop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pids").mkdir()
    Path("slow").touch()
    Path("script.py").write_text(SCRIPT + "study(workers=2, out='out')")
    with Path("errors").open("w") as errors:
        script = subprocess.Popen([sys.executable, "script.py"], stderr=errors, process_group=0)
    try:
        wait_for(lambda: len(list(Path("pids").iterdir())) == 2 and any(Path("out").glob("*/0*t")))
        children = psutil.Process(script.pid).children(recursive=True)
        (os.kill if stop == "SIGKILL" else os.killpg)(script.pid, getattr(signal, stop))
        script.wait(20)
        wait_for(lambda: all(map(is_gone, children)), 20)
    finally:
        script.kill()
    assert Path("errors").read_text().count("Traceback") == (stop == "SIGINT")

    kept = len(cesaro.Results.open("out").series[0].seeds)
    assert 0 < kept < 400
    Path("slow").unlink()
    scope = {"__name__": "__main__"}
    exec(SCRIPT, scope)
    assert scope["study"](workers=1, out="out").n_computed == 400 - kept
    assert_same(cesaro.Results.open("out"), scope["study"](workers=1))


@dataclass
class Crasher(Drifter):
    """In a worker, kills it the first time. At home, waits until some worker has done a run."""

    home: int = os.getpid()

    def start(self, problem, rng):
        super().start(problem, rng)
        if os.getpid() != self.home and not (mark := Path(self.log, "crashed")).exists():
            mark.touch()
            os._exit(1)

    def plan(self, statistics, rng):
        if os.getpid() == self.home and statistics.time and Path(self.log, "wait").exists():
            wait_for(lambda: {it.name for it in Path(self.log).glob("[0-9]*")} - {str(self.home)})
        return super().plan(statistics, rng)


def test_the_runs_of_a_worker_that_dies_are_done_again(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "POOL_SECONDS", 0)
    learner = Crasher(log=str(tmp_path))
    (tmp_path / "wait").touch()
    shared = cesaro.compare(RIVER, learner, 300, 30, workers=2)
    assert (tmp_path / "crashed").exists()
    assert_same(shared, cesaro.compare(RIVER, learner, 300, 30, workers=1))
    assert not [it for it in psutil.Process().children() if "LokyProcess" in str(it.cmdline())]


def test_a_run_that_kills_every_worker_is_blamed_alone():
    work = queue.RunQueue([[1, 2, 3]])
    supervisor = runner._Supervisor([None], work, print, 2)
    supervisor.retries = [queue.Batch(0, [1, 2, 3])]
    while supervisor.retries:
        batch = supervisor.retries.pop()
        supervisor.jobs["job"] = None, batch
        results = [runner.RunResult(seed, [], []) for seed in batch.seeds]
        supervisor._finish("job", None if 2 in batch.seeds else results)
    statuses = sorted((it.seed, it.status) for _, it in work.collect())
    assert (statuses, work.n_unfinished) == ([(1, "done"), (2, "failed"), (3, "done")], 0)


def test_time_left_is_known_during_a_first_long_run(monkeypatch):
    work = queue.RunQueue([[0, 1, 2], [0]])
    batch = work.take()
    monkeypatch.setattr(time, "monotonic", lambda: batch.began + 10)
    batch.advance(0.25)
    assert work.estimate() == pytest.approx((10, 150))


def test_small_runs_are_batched_but_never_the_last_ones():
    work = queue.RunQueue([range(101)])
    first = work.take()
    work.finish(first, [None])
    sizes = [len(batch.seeds) for batch in iter(lambda: work.take(2), None)]
    assert (sum(sizes), sizes[0] > 1, sizes[-3:]) == (100, True, [1, 1, 1])


def test_a_learner_that_cannot_be_pickled_still_runs(monkeypatch, capsys):
    monkeypatch.setattr(runner, "POOL_SECONDS", 0)
    lock = threading.Lock()

    class Locked(Drifter):
        def plan(self, statistics, rng):
            with lock:
                return super().plan(statistics, rng)

    assert (
        len(cesaro.compare(RIVER, Locked(pause=0.1), 200, 8, workers=2)["Locked:pause=0.1"].seeds)
        == 8
    )
    assert "using one core" in capsys.readouterr().err


def test_a_cluster_that_loses_a_worker_gives_the_local_numbers(tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs={"dashboard": False}
    )
    address, log, elsewhere = cluster.scheduler_address, tmp_path / "log", tmp_path / "elsewhere"
    log.mkdir()
    elsewhere.mkdir()
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
    command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--local-directory", "."]
    workers = [subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL) for _ in "ab"]

    class Doomed(Drifter):
        """The first worker to get this far is killed, in the middle of its run."""

        def plan(self, statistics, rng):
            if statistics.time and self.log and os.getpid() != self.home:
                try:
                    Path(self.log, "killed").mkdir()
                except FileExistsError:
                    return super().plan(statistics, rng)
                os.kill(os.getpid(), signal.SIGKILL)
            return super().plan(statistics, rng)

    Doomed.home = os.getpid()
    learners = {"mine": Doomed(log=str(log)), "uniform": "uniform"}
    try:
        remote = cesaro.compare(RIVER, learners, 300, 20, scheduler=address, out=tmp_path / "out")
        assert sum(worker.poll() == -signal.SIGKILL for worker in workers) == 1
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
        cluster.close()
    assert not (log / str(os.getpid())).exists()
    assert not list(elsewhere.rglob("*.parquet"))
    local = cesaro.compare(RIVER, learners, 300, 20, workers=1)
    assert_same(remote, local)
    assert_same(cesaro.Results.open(tmp_path / "out"), local)


def test_a_worker_of_another_python_or_package_is_refused():
    for name in ("Python", "cesaro", "psutil"):
        with pytest.raises(cesaro.ModelError, match=f"another version of {name}"):
            dask._work(None, [0], {name: "other"}, "topic", "job")


def test_a_worker_gets_the_modules_and_globals_that_a_run_looks_up(tmp_path, monkeypatch):
    (tmp_path / "late").mkdir()
    (tmp_path / "late" / "rules.py").write_text("import late.rules\nACTION = 0")
    monkeypatch.syspath_prepend(tmp_path)
    scope = {"__name__": "__main__"}
    exec(
        "ONE = 1\nclass Mine:\n def observe(self, *step): pass\n def act(self, state):\n"
        "  import late.rules\n  return late.rules.ACTION * globals()['ONE']",
        scope,
    )
    importlib.import_module("late.rules").ACTION = 1
    learner, schedule = scope["Mine"](), study.schedule_of(50, 1, False)
    task = runner.Task(
        MDPAdapter(RIVER), learner, schedule, False, fingerprint(learner).dependencies
    )
    (sent,) = serialization.serialize([task])
    expected = cesaro.simulate(RIVER, learner, 50, checkpoints=1)
    (tmp_path / "late" / "rules.py").unlink()
    del sys.modules["late"], sys.modules["late.rules"]
    (result,) = serialization.run_serialized(sent._replace(sender=("", 0)), [0], float)
    del sys.modules["late"], sys.modules["late.rules"]
    assert (result.message, list(result.regret)) == ("", list(expected.regret))
