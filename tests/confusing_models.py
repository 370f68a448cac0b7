"""Boone and Maillard's program as it is stated: over the pairs of the model and the entries of M'.

It shares nothing with the product: no minor, no bias, no potential and no dual. For each policy on
each closed set of states, SLSQP moves the rewards and the transitions until the gain is optimal.
"""

from itertools import combinations, product

import numpy as np
from scipy import optimize, special


def stationary(P):
    equations = np.vstack([P.T - np.eye(len(P)), np.ones(len(P))])
    return np.linalg.lstsq(equations, np.eye(len(P) + 1)[-1], rcond=None)[0]


def observed_divergence(mdp, other, pair):
    """KL between two models' laws of what a learner sees of one pair."""

    def law(model):
        indptr, *columns = model.outcomes
        seen = {}
        for state, chance, mean in zip(
            *(c[indptr[pair] : indptr[pair + 1]] for c in columns), strict=True
        ):
            win = np.interp(mean, mdp.reward_range, [0, 1])
            results = {"exact": {mean: 1}, "bernoulli": {0: 1 - win, 1: win}, "gaussian": {0: 1}}
            for result, share in results[mdp.noise].items():
                seen[state, result] = seen.get((state, result), 0) + chance * share
        return seen

    p, q = law(mdp), law(other)
    shift = (mdp.reward[pair] - other.reward[pair]) / (mdp.deviation or np.inf)
    return sum(special.rel_entr(p[it], q.get(it, 0)) for it in p) + shift**2 / 2


class Program:
    def __init__(self, mdp, known_support):
        self.mdp, self.known_support = mdp, known_support
        self.P, self.r = mdp.transitions.toarray(), mdp.reward
        closed, gains = [], {}
        for size in range(1, mdp.n_states + 1):
            for states in map(list, combinations(range(mdp.n_states), size)):
                for pairs in product(*(range(*mdp.state_ptr[s : s + 2]) for s in states)):
                    P = self.P[np.ix_(pairs, states)]
                    if np.allclose(P.sum(axis=1), 1):
                        closed.append((states, list(pairs)))
                        if (np.linalg.matrix_power(P + np.eye(size), size) > 0).all():
                            gains[pairs] = stationary(P) @ self.r[list(pairs)]
        self.gain = max(gains.values())
        best = [set(pairs) for pairs, gain in gains.items() if gain > self.gain - 1e-10]
        self.optimal = np.isin(np.arange(mdp.n_pairs), list(set().union(*best)))
        self.candidates = [it for it in closed if not any(own <= set(it[1]) for own in best)]

    def divergences(self, pairs, P, r):
        mean, found = self.r[pairs], np.zeros(self.mdp.n_pairs)
        found[pairs] = special.rel_entr(self.P[pairs], P).sum(axis=1)
        if self.mdp.noise == "gaussian":
            found[pairs] += (r - mean) ** 2 / (2 * self.mdp.deviation**2)
        elif self.mdp.noise == "bernoulli":
            found[pairs] += special.rel_entr(mean, r) + special.rel_entr(1 - mean, 1 - r)
        return found

    def confusing(self, rates, rng):
        """The divergences of one locally cheapest confusing model for each candidate."""
        rates = np.where(self.optimal, 0, rates)
        for states, pairs in self.candidates:
            free = np.zeros((len(pairs), self.mdp.n_states), bool)
            free[:, states] = self.P[np.ix_(pairs, states)] > 0 if self.known_support else True
            free[self.optimal[pairs]] = False
            rows, n_free = free.any(axis=1), free.sum()

            def model(x, pairs=pairs, free=free, n_free=n_free):
                P = self.P[pairs]
                P[free] = x[:n_free]
                return P / P.sum(axis=1, keepdims=True), x[n_free:]

            def surplus(x, states=states, model=model):
                P, r = model(x)
                return stationary(P[:, states]) @ r - self.gain

            mean = self.r[pairs]
            top = {"exact": mean, "bernoulli": 1 - 1e-9, "gaussian": mean + 99}[self.mdp.noise]
            top = np.where(self.optimal[pairs], mean, np.maximum(top, mean))
            mixed = (self.P[pairs] + rng.random(free.shape) * rng.random() * rows[:, None])[free]
            found = optimize.minimize(
                lambda x, pairs=pairs, model=model: rates @ self.divergences(pairs, *model(x)),
                np.append(mixed / 2, mean + rng.random() * np.minimum(top - mean, 1)),
                method="SLSQP",
                bounds=[(1e-10, 1)] * n_free + list(zip(mean, top, strict=True)),
                constraints={"type": "ineq", "fun": surplus},
                tol=1e-11,
            )
            if surplus(found.x) > -1e-8:
                yield self.divergences(pairs, *model(found.x))

    def least_information(self, rates, rng):
        rates = np.where(self.optimal, 0, rates)
        return min((rates @ cut for cut in self.confusing(rates, rng)), default=np.inf)

    def constant(self, rng, rounds=60):
        """The value of the program over the confusing models found, which rises toward K."""
        balance = (np.eye(self.mdp.n_states)[self.mdp.pair_state] - self.P).T
        rates, cuts, value = np.ones(self.mdp.n_pairs), [], 0.0
        for turn in range(rounds):
            found = list(self.confusing(rates + 1e-6, rng))
            new = [cut for cut in found if not turn or rates @ cut < 1 - 1e-5]
            if not new:
                break
            cuts += new
            limits = -np.array(cuts), -np.ones(len(cuts)), balance, np.zeros(len(balance))
            solution = optimize.linprog(self.gain - self.r + 1e-11, *limits)
            rates, value = solution.x, solution.fun
        return value
