"""The equations of docs/explanation/default-learner.md, transcribed with dense arrays."""

from dataclasses import dataclass

import numpy as np
import pytest

import cesaro
from cesaro.learners import Default
from cesaro.learners.default import algorithm

a, b, c = 0.25, 0.07, 0.002


def transcription(counts, sums, squares, current, T, h, known_noise):
    """The scores, gain, values and budgets, from ``counts[s, a, s']`` and the last values h."""
    S, A, _ = counts.shape
    N, t, eye = counts.sum(2), counts.sum(), np.eye(S)
    seen = (N.sum(1) + counts.sum((0, 1)) + eye[current]) > 0
    K, tried, n = seen.sum() * A, N > 0, np.maximum(N, 1)
    H = min(T - t, 30 * (t + S * A)) if T else t + 30 * S * A
    r, p = sums / n, counts / n[..., None]
    spread = np.maximum(squares / n - r**2, 0)

    m = np.clip((1 / 2 + r.sum()) / (1 + tried.sum()), 0, 1)
    tau2 = (1 / 12 + ((r - m)[tried] ** 2).sum()) / (1 + tried.sum())
    sigma2 = known_noise or (1 / 12 + spread.sum()) / (1 + (1 - 1 / n).sum())
    g = np.clip(sums.sum() / max(t, 1), 0, 1)
    d = np.maximum(g - r, 0)[tried].sum() / (1 + tried.sum())
    k = sigma2 / tau2
    mu = np.clip((sums + k * m) / (n + k), 0, 1)
    v = ((squares + k * min(m**2 + tau2 + sigma2, m)) / (n + k) - mu**2) / (n + k + 1)
    v = np.maximum(known_noise, spread) / (n + k) if known_noise else np.maximum(v, 0)

    G, u = -p @ h, np.maximum(p @ h**2 - (p @ h) ** 2, 0) / (n + 1)
    G_near = np.where(counts.sum(1) > 0, h, h.min()).max(1, keepdims=True) + G
    F = S + np.sqrt(H / K)
    G_near = np.minimum(G_near, F)
    q = np.einsum("sas->sa", p)
    own = b**q * c ** (1 - q)

    z = 0 if known_noise else v * np.maximum(1 - 2 * mu, 0) / (mu * (1 - mu))
    w = ((v + u) * tried)[np.arange(S), N.argmax(1)]
    f = (p**2).sum(2) * (v + u) / (v + u + 2 * (p @ w - q * w[:, None]))
    y, y_local = H / (K * n), H * N.sum(1, keepdims=True) / ((t + 1) * A * n)

    def bonus(level, variance, skew):
        return np.sqrt(2 * level * variance) + level * skew / 3

    def missed(ratio):
        return 1 - (1 + ratio) ** (-1 / n)

    reward = np.minimum(mu + bonus(f * np.log1p(b * y), v, z) + missed(own * y) * (1 - mu), 1)
    lift = np.maximum(bonus(f * np.log1p(b * y), u, 0), missed(own * y) * G_near)
    lift = np.maximum(lift, missed(c * y) * np.minimum(G, F))
    j = np.where(G > 1e-9, np.minimum(lift / np.maximum(G, 1e-9), 1), missed(c * y))
    local = bonus(np.log1p(a * y_local), v + u, z * v / (v + u))
    local = np.maximum(local, missed(c * y_local) * (1 - mu + G_near))
    local = np.maximum(np.minimum(mu + local, 1 + G) - reward - j * G, 0)
    C = 2 * H**0.75 / K * (np.maximum(d, g - mu) + 1 / np.sqrt(t + 1)) * (not seen.all())
    trust = S + b * H / K
    real = np.where(tried, (n + 1) / (n + 1 + C), np.where(seen[:, None], 1 / (1 + trust), 1))
    reward = 1 - real * (1 - np.where(tried, reward, m * seen[:, None]))
    j = np.where(tried, j, 1)
    reset = np.where(~tried & seen[:, None], 1, 1 / (1 + trust * (N + 1)))
    home = (N.sum(1) + eye[current] / 2).argmax()
    P = ((1 - reset) * (1 - j))[..., None] * p + reset[..., None] * eye[home]
    P = real[..., None] * P + (1 - real)[..., None] * eye[:, None]

    # Which state is best is one more choice, so it multiplies the actions.
    choices = P[:, :, None] + (real * (1 - reset) * j)[..., None, None] * eye
    best = cesaro.solve(cesaro.MDP(choices.reshape(S, -1, S), reward.repeat(S, 1)))
    h = best.bias - best.bias.max()
    budget = np.maximum(np.floor(0.15 * N), 1) * seen[:, None]
    return reward + P @ h + real * local * tried, best.gain[0], h, budget


@dataclass
class Checked(Default):
    def plan(self, statistics, rng):
        plan, problem = super().plan(statistics, rng), self.problem
        shape = problem.n_states, -1
        counts = statistics.transition_counts.toarray().reshape(*shape, problem.n_states)
        data = statistics.reward_sum.reshape(shape), statistics.reward_squares.reshape(shape)
        data += statistics.state, problem.horizon
        for _ in range(1 if statistics.time else 2):
            last = getattr(self, "values", np.zeros(problem.n_states))
            found = transcription(counts, *data, last, problem.scaled_deviation**2)
            score, gain, self.values, budget = found
        played = plan.policy.reshape(shape) > 0
        assert (score.max(1, keepdims=True) - score)[played].max() < 1e-6
        assert plan.gain == pytest.approx(gain, abs=1e-7)
        assert np.array_equal(plan.budget.reshape(shape), budget)
        return plan


@pytest.mark.parametrize(
    ("model", "hide_horizon"),
    [
        ("riverswim:n=5,noise=bernoulli", False),
        ("sixarms", False),
        ("random:states=4,actions=3,noise=gaussian", True),
    ],
)
def test_the_manual_s_equations_give_every_plan(model, hide_horizon, monkeypatch):
    monkeypatch.setattr(algorithm, "PRECISION", 1e-10)
    run = cesaro.simulate(model, Checked(), 3000, hide_horizon=hide_horizon, diagnose=True)
    assert len(run.episodes) > 50
