import numpy as np
import pytest
from study_helpers import RIVER, Drifter, assert_same

import cesaro
from cesaro import ModelError
from cesaro.experiments import RunWarning, study
from cesaro.experiments._execution import processes
from cesaro.experiments._kinds.mdp import _bulk_progress


class Stubborn:
    def __init__(self, action):
        self.action = action

    def act(self, state):
        return self.action

    def observe(self, state, action, reward, next_state):
        pass


class Fragile(Drifter):
    def plan(self, statistics, rng):
        if rng.random() < 0.4:
            raise ZeroDivisionError("unlucky\ndraw")
        return cesaro.Plan(np.ones(self.problem.n_states, int))


@pytest.mark.parametrize("learner", ["uniform", Drifter(0.9), Stubborn(1)])
def test_seed_k_is_simulate_with_seed_k(learner):
    frame = cesaro.compare(RIVER, [learner], horizon=300, seeds=[7, 2]).frame
    assert list(frame) == ["model", "learner", "seed", "time", "regret", "pseudo_regret"]
    assert list(frame.seed.unique()) == [2, 7]
    for seed, rows in frame.groupby("seed"):
        run = cesaro.simulate(RIVER, learner, 300, seed=seed)
        np.testing.assert_array_equal(rows.time, run.times)
        np.testing.assert_array_equal(rows.regret, run.regret)
        np.testing.assert_array_equal(rows.pseudo_regret, run.pseudo_regret)


def test_labels_tell_learners_apart():
    learners = ["uniform", Drifter(), Drifter(0.9), Stubborn(0), Stubborn(1)]
    results = cesaro.compare("riverswim:n=3", learners, 50, 2)
    assert results.models == ["riverswim:n=3"]
    assert results.learners == [
        *("uniform", "Drifter", "Drifter:lean=0.9", "Stubborn:action=0", "Stubborn:action=1")
    ]
    assert results["Stubborn:action=0"].regret[0, -1] != results["Stubborn:action=1"].regret[0, -1]


def test_two_labels_for_one_learner_share_their_runs():
    results = cesaro.compare(RIVER, {"a": "uniform", "b": "uniform"}, 50, 3)
    assert results.n_computed == 3
    assert_same(results.select(learners="a"), results.select(learners="b"))


def test_the_horizon_can_be_hidden():
    class Peeker(Stubborn):
        def start(self, problem, rng):
            self.action = int(problem.horizon is None)

    hidden = cesaro.compare(RIVER, Peeker(0), 50, 1, hide_horizon=True)
    assert_same(hidden, cesaro.compare(RIVER, Stubborn(1), 50, 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learners": ["unifrm"]}, "did you mean 'uniform'"),
        ({"learners": ["uniform", "uniform"]}, "2 learners are labelled 'uniform'"),
        ({"learners": [Stubborn(0), Stubborn(0)]}, "give a dict"),
        ({"learners": []}, "one learner at least"),
        ({"learners": [Drifter]}, "pass an instance"),
        ({"learners": [3]}, "not a learner"),
        ({"mdp": [RIVER, RIVER]}, "2 models are labelled"),
        (
            {"mdp": "riverswim:noise=gaussian", "learners": Drifter()},
            "Drifter on riverswim.*bounded",
        ),
        ({"horizon": 0}, "horizon is 0"),
        ({"seeds": 0}, "seeds is 0"),
        ({"seeds": [1, 1]}, "different whole numbers"),
        ({"seeds": [-1]}, "seeds is"),
        ({"seeds": 10**9}, "the limits are"),
        ({"bulk": "perhaps"}, "bulk is 'perhaps'"),
        ({"bulk": True, "learners": Stubborn(0)}, "Stubborn on .*decides at every step"),
        ({"bulk": True, "mdp": "laplacian", "learners": "oracle"}, "only for finite MDPs"),
        ({"workers": 0}, "workers is 0"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(change, message, tmp_path):
    arguments = {"mdp": RIVER, "learners": ["uniform"], "horizon": 10, "seeds": 2} | change
    with pytest.raises(ModelError, match=message):
        cesaro.compare(**arguments, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_run_that_raises_is_reported_and_stops_no_other(tmp_path):
    failing = []
    for seed in range(8):
        try:
            cesaro.simulate(RIVER, Fragile(), 50, seed)
        except ZeroDivisionError:
            failing.append(seed)
    assert 0 < len(failing) < 8
    with pytest.warns(RunWarning, match=f"seed {failing[0]}: ZeroDivisionError: unlucky draw"):
        cesaro.compare(RIVER, [Fragile(), "uniform"], 50, 8, out=tmp_path)
    results = cesaro.Results.open(tmp_path)
    assert list(results.runs.query("status == 'failed'").seed) == failing
    assert list(results.summary().failed) == [len(failing), 0]
    assert list(results.summary().runs) == [8 - len(failing), 8]
    assert f"(seeds {', '.join(map(str, failing))})" in results.table()
    with pytest.warns(RunWarning):
        again = cesaro.compare(RIVER, [Fragile(), "uniform"], 50, 8, out=tmp_path)
    assert again.n_computed == len(failing)


def test_the_summary_names_a_broken_assumption():
    class Picky(Drifter):
        assumes = "ergodic"

    with pytest.warns(cesaro.GuaranteeWarning, match="not ergodic"):
        results = cesaro.compare(RIVER, [Picky(), "uniform"], 10, 2)
    assert "note: Picky: the guarantee of Picky does not apply" in str(results)
    assert [bool(note) for note in results.summary().notes] == [True, False]


def test_a_short_study_starts_no_process(monkeypatch):
    cesaro.simulate(RIVER, "uniform", 100)
    monkeypatch.delattr(processes, "Processes")
    assert cesaro.compare(RIVER, "uniform", 100, 5, workers=2).n_computed == 5


def test_bulk_seed_k_is_simulate_in_bulk_with_seed_k():
    series = cesaro.compare(RIVER, Drifter(0.9), 300, [5], bulk=True).series[0]
    run = cesaro.simulate(RIVER, Drifter(0.9), 300, seed=5, bulk=True)
    np.testing.assert_array_equal(series.regret[0], run.regret)


def test_a_study_of_days_is_refused_unless_stepping_is_asked_for(monkeypatch, tmp_path):
    """Each run alone would take hours, so `simulate` would accept it."""
    arguments = RIVER, ["uniform", Stubborn(1)], 10**10, 100
    with pytest.raises(ModelError, match=r"days or more on 1 core.*100 runs.*Stubborn.*bulk=False"):
        cesaro.compare(*arguments, workers=1, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    started = []
    monkeypatch.setattr(study, "execute", lambda tasks, *more: started.extend(tasks))
    with pytest.warns(RunWarning), pytest.warns(RuntimeWarning, match="days or more"):
        cesaro.compare(*arguments, workers=1, bulk=False)
    assert [task.bulk for task in started] == [False, False]


def test_a_lone_surrogate_in_a_label_is_escaped(tmp_path):
    label = "a\ud800"
    cesaro.compare({label: RIVER}, {label: "uniform"}, 10, 2, out=tmp_path)
    opened = cesaro.Results.open(tmp_path)
    assert opened.learners == opened.models == [r"a\ud800"]
    assert len(opened.summary()) == len(opened.runs) // 2 == len(opened.frame) // 20 == 1
    assert opened.table("csv").count("\n") == 2


@pytest.mark.parametrize(("work", "expected"), [(np.sqrt, 0.01), (np.log, 2 / 3)])
def test_the_progress_of_a_bulk_run_follows_its_work(work, expected, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.thread_time", lambda: now[0])
    fraction = _bulk_progress(10**12)
    for steps in np.logspace(1, 8, 200):
        now[0] = work(steps)
        last = fraction(steps)
    assert last == pytest.approx(expected, rel=0.15)


def test_delta_one_over_the_horizon_keeps_its_label_and_is_resolved(tmp_path):
    learners = ["ucrl2:delta=1/T", "ucrl2:delta=0.001", cesaro.learners.UCRL2(delta=0.5)]
    cesaro.compare(RIVER, learners, 1000, 2, out=tmp_path)
    results = cesaro.Results.open(tmp_path)
    assert results.learners == [*learners[:2], "ucrl2:delta=0.5"]
    assert results[learners[0]].recipe.resolved["delta"] == 0.001
    assert_same(results.select(learners=learners[0]), results.select(learners=learners[1]))
    by_horizon, by_number = results.bounds(learners[:2])
    assert by_horizon.curve(1000) == pytest.approx(by_number.curve(1000))
    ticks = results.plot_sweep("delta", cesaro.plots.blank_figure().add_subplot()).get_xticklabels()
    assert [it.get_text() for it in ticks] == ["1/T", "0.001", "0.5"]
