"""Validation, the solver and the files of linear-quadratic systems."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import cesaro
from cesaro import ModelError, lq

EYE = np.eye(2)


def random_system(seed, n=3, m=2):
    rng = np.random.default_rng(seed)
    Q, R, W = (it @ it.T + 0.1 * np.eye(k) for k in (n, m, n) for it in [rng.normal(size=(k, k))])
    return lq.System(rng.normal(size=(n, n)), rng.normal(size=(n, m)), Q, R, W)


@pytest.mark.parametrize(
    ("name", "cost"),
    [("laplacian", 32.80426), ("laplacian:q=0.001", 0.137287), ("large-transient", 71.96110)],
)
def test_the_benchmark_costs(name, cost):
    assert lq.solve(cesaro.load(name)).cost == pytest.approx(cost, rel=2e-6)


@pytest.mark.parametrize("a", [0, 0.5, -1, 1, 30])
@pytest.mark.parametrize(("b", "q", "r", "w"), [(1, 1, 1, 1), (-1e-3, 5, 0.2, 3), (40, 1e-6, 9, 2)])
def test_the_scalar_closed_form(a, b, q, r, w):
    linear = r * (1 - a * a) - q * b * b
    root = np.hypot(linear, 2 * b * np.sqrt(q * r))
    p = 2 * q * r / (root + linear) if linear > 0 else (root - linear) / (2 * b * b)
    best = lq.solve(lq.System(a, b, q, r, w))
    assert best.cost == pytest.approx(p * w, rel=1e-9)
    assert best.controller.item() == pytest.approx(-a * b * p / (r + b * b * p), rel=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_the_gap_is_what_the_bellman_equation_leaves(seed):
    system, rng = random_system(seed), np.random.default_rng(seed)
    best, x, u = lq.solve(system), rng.normal(size=3), rng.normal(size=2)
    mean = system.A @ x + system.B @ u
    ahead = mean @ best.bias @ mean + np.trace(best.bias @ system.W)
    excess = x @ system.Q @ x + u @ system.R @ u + ahead - best.cost - x @ best.bias @ x
    assert best.gap(x, u) == pytest.approx(excess, rel=1e-9)
    assert best.gap(x, best.controller @ x) == pytest.approx(0, abs=1e-20)


@pytest.mark.parametrize("seed", range(5))
def test_evaluate_agrees_with_the_covariance_recursion(seed):
    system = random_system(seed)
    K = lq.solve(system.replace(R=50)).controller
    loop, covariance = system.A + system.B @ K, system.W
    for _ in range(2000):
        covariance = loop @ covariance @ loop.T + system.W
    value = lq.evaluate(system, K)
    assert value.covariance == pytest.approx(covariance)
    assert value.cost == pytest.approx(np.trace((system.Q + K.T @ system.R @ K) @ covariance))
    assert value.cost > lq.solve(system).cost


@pytest.mark.parametrize("gain", [0, -1, -3, 1e300])
def test_an_unstable_or_marginal_controller_costs_infinity(gain):
    assert lq.evaluate(lq.System(2, 1, 1, 1), gain).cost == np.inf


def riccati_iteration(system):
    """Value iteration from a large cost, which ends at the stabilizing solution."""
    A, B, Q, R = system.A, system.B, system.Q, system.R
    N, P = np.zeros(B.shape) if system.N is None else system.N, 1e3 * np.eye(len(A))
    for _ in range(1000):
        mixed = A.T @ P @ B + N
        P = Q + A.T @ P @ A - mixed @ np.linalg.solve(R + B.T @ P @ B, mixed.T)
        P = (P + P.T) / 2
    return np.trace(P @ system.W)


@pytest.mark.parametrize("seed", range(6))
def test_singular_costs_and_cross_terms_agree_with_riccati_iteration(seed):
    system, rng = random_system(seed), np.random.default_rng(seed)
    C, D = rng.normal(size=(4, 3)), rng.normal(size=(4, 2)) * [1, seed % 2]
    rank_one = np.outer(*[rng.normal(size=3).astype(np.float32)] * 2)
    for other in (
        system.replace(Q=C.T @ C, R=D.T @ D, N=C.T @ D),
        system.replace(R=0),
        system.replace(Q=rank_one),
        system.replace(Q=rank_one.tolist()),
    ):
        assert lq.solve(other).cost == pytest.approx(riccati_iteration(other), rel=1e-7)


def test_a_cost_with_no_least_value_is_refused():
    with pytest.raises(ModelError, match="fall without bound"):
        lq.solve(lq.System(0.5, 1, 1, 1, N=5))


def test_the_cost_does_not_depend_on_units():
    s, scale = random_system(0), np.diag([1e4, 1, 1e-4])
    inverse = np.linalg.inv(scale)
    other = lq.System(
        scale @ s.A @ inverse,
        scale @ s.B * 1e-6,
        inverse @ s.Q @ inverse,
        s.R * 1e-12,
        scale @ s.W @ scale,
    )
    assert lq.solve(other).cost == pytest.approx(lq.solve(s).cost, rel=1e-8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": np.ones((2, 3))}, r"A has shape \(2, 3\), expected \(2, 2\)"),
        ({"B": np.ones((3, 2))}, "B has shape"),
        ({"A": []}, "at least one state"),
        ({"A": [[1, "x"], [0, 1]]}, "real numbers"),
        ({"R": np.eye(3)}, "R has shape"),
        ({"W": [[1, np.nan], [0, 1]]}, "holds nan"),
        ({"Q": [[1, 2], [2, 1]]}, "Q should be positive semidefinite, but has the eigenvalue -1"),
        ({"Q": [[1, 0], [0, -1e-15]]}, "Q should be positive semidefinite"),
        ({"Q": [[1, 1], [0, 1]]}, "not symmetric"),
        ({"R": -EYE}, "R should be positive semidefinite"),
        ({"N": [1, 1]}, "cross term N has shape"),
        ({"W": -1}, "W should be positive semidefinite"),
        ({"A": np.diag([3, 2]), "B": np.diag([1, 0])}, "cannot be stabilized.* modulus 2"),
        ({"A": EYE, "B": np.ones((2, 2))}, "cannot be stabilized"),
        ({"Q": np.diag([1, 0])}, "detectable"),
        ({"controller": 0 * EYE}, "does not stabilize.* 2,"),
        ({"controller": [1, 1]}, "controller has shape"),
        ({"A": np.eye(600)}, "limit"),
    ],
)
def test_a_bad_system_is_refused(change, message):
    with pytest.raises(ModelError, match=message):
        lq.System(**{"A": 2 * EYE, "B": EYE, "Q": EYE, "R": EYE, "W": EYE} | change)


@pytest.mark.parametrize("seed", range(30))
def test_rounding_does_not_hide_an_unreachable_mode(seed):
    turn = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    A = turn @ np.array([[0.5, 1, 1], [1, 1.2, 1], [0, 0, 1 + seed % 3 / 4]]) @ turn.T
    with pytest.raises(ModelError, match="cannot be stabilized"):
        lq.System(A, turn[:, 0], 1, 1)


def test_a_system_is_immutable_and_keeps_its_own_copy():
    A = 0.5 * EYE
    system = lq.System(A, [0, 1], 1, 1)
    A[0, 0] = 9
    assert system.A[0, 0] == 0.5
    with pytest.raises(AttributeError):
        system.A = A
    assert pickle.loads(pickle.dumps(system)).fingerprint == system.fingerprint
    assert system.replace(N=[0.1, 0]).fingerprint != system.fingerprint
    assert system.replace(name="other").fingerprint == system.fingerprint
    assert system.replace(controller=[0, -0.1]).fingerprint != system.fingerprint


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_a_file_keeps_the_system(tmp_path, suffix):
    system = random_system(1)
    system = system.replace(
        N=np.full((3, 2), 0.01), controller=lq.solve(system).controller, name="Brûlé"
    )
    lq.save(system, path := tmp_path / f"plant{suffix}")
    assert (cesaro.load(path).fingerprint, cesaro.load(path).name) == (system.fingerprint, "Brûlé")


def test_version_1_of_the_file_opens():
    system = cesaro.load(Path(__file__).parent / "version-1.json")
    assert system.fingerprint == lq.laplacian().fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "upgrade"), ({"w": 1}, "did you mean 'W'"), ({"R": None}, "R is missing")],
)
def test_a_bad_file_is_refused(tmp_path, change, message):
    content = {"A": 0.5, "B": 1, "Q": 1, "R": 1} | change
    (path := tmp_path / "plant.json").write_text(
        json.dumps({key: it for key, it in content.items() if it is not None})
    )
    with pytest.raises(ModelError, match=f"plant.json: .*{message}"):
        cesaro.load(path)
