"""Kelley's (1960) cutting-plane method for the constant, which keeps a proven bracket throughout.

The first lower bound has the cuts that change one pair alone: play it, then return to its node by
the cheapest route. The first upper bounds come from the rules of `sufficient_rates`.

Each round then solves the linear program, and adds the cuts that its rates violate. A local search
finds most of them. On a small minor, branch and bound finds the rest, or proves that there is none.
"""

import contextlib

import numpy as np
from scipy.spatial import QhullError

from cesaro._util.arrays import Floats
from cesaro._util.budget import Budget, BudgetError
from cesaro.bounds._program.branch_and_bound import MOST_NODES, BranchAndBound
from cesaro.bounds._program.linear_program import LinearProgram
from cesaro.bounds._program.local_search import cheapest_cut, descend, information
from cesaro.bounds._program.minor import LOST_IN_ROUNDING, Cut, Minor
from cesaro.bounds._program.sufficient_rates import affine_rule_cost, affine_rule_rates
from cesaro.errors import ConvergenceError

TOLERANCE = 1e-7
"""The bracket counts as closed when its width is at most this share of its upper end."""

_LOOSE_TOLERANCE = 1e-3
"""Where the bracket cannot close, cuts are added only if they are violated by about this much."""

_FEW_NODES = 4
"""Up to this many nodes, branch and bound is quick enough to need no better start."""

_REWEIGHTINGS = 12


class CuttingPlanes:
    """The bracket on the constant of one minor.

    Attributes:
        lower, upper: The bracket.
        rates: Rates that satisfy every constraint, and cost `upper`.
        binding: The cut that accounts for the largest part of `lower`, or None if that is 0.
    """

    def __init__(self, minor: Minor) -> None:
        self.minor, self.lower, self.upper = minor, 0.0, np.inf
        self.rates = np.zeros(len(minor.pairs))
        self.binding: Cut | None = None
        if minor.n_nodes == 1:
            self._solve_single_node()
            return
        budget = minor.budget
        budget.expect(minor.n_nodes * 5e-4)
        budget.hold(8 * minor.n_nodes * (8 * minor.n_nodes + len(minor.pairs)))
        if not minor.has_confusing_model():
            self.upper = 0.0
            return
        self._program = LinearProgram(minor)
        centre = self._program.centre
        corners = [minor.corner(node, centre) for node in range(minor.n_nodes)]
        self._corners, self._routes = map(np.array, zip(*corners, strict=True))
        self._one_pair = np.concatenate(list(map(self._one_pair_divergences, range(len(corners)))))
        # A divergence is about quadratic in its slack, and so twice as sensitive to rounding.
        error = 4 * float((minor.rounding(self._corners) / self._program.slacks).max())
        if error > 0.1 or not self._one_pair.all():
            raise ConvergenceError(LOST_IN_ROUNDING)
        self._cuts: list[Cut] = []
        self._floor_weights = self._try_potential(centre)
        self._solve_program()
        with contextlib.suppress(BudgetError, QhullError):
            self._tighten()
        if self._cuts and not self.closed:  # The latest cuts may not be in the lower bound yet.
            minor.budget = Budget(budget.what, budget.total / 4)
            with contextlib.suppress(BudgetError):
                self._solve_program()
        self.lower /= 1 + error
        self.upper, self.rates = self.upper * (1 + error), self.rates * (1 + error)

    @property
    def closed(self) -> bool:
        """Whether the bracket is within `TOLERANCE`."""
        return self.lower >= (1 - TOLERANCE) * self.upper

    def _solve_single_node(self) -> None:
        """With one node, navigation is free, and the constant is Burnetas and Katehakis's sum."""
        minor = self.minor
        potential = np.zeros(1)
        values = minor.state_potentials(potential[None])
        divergences = minor.alternatives.raise_by(minor.pairs, values, minor.gaps[None]).divergence
        self.rates = 1 / divergences[0]
        regrets = self.rates * minor.gaps
        self.lower = self.upper = float(regrets.sum())
        if self.lower:
            pair = np.array([regrets.argmax()])
            self.binding = Cut(potential, pair, divergences[0, pair])

    def _one_pair_divergences(self, node: int) -> Floats:
        """The least divergence of a confusing change to each of a node's pairs alone."""
        minor, corner = self.minor, self._corners[node][None]
        pairs = slice(*minor.node_ptr[node : node + 2])
        own: Floats = minor.divergences(corner, minor.slacks(corner)[:, pairs], pairs).divergence[0]
        return own

    def _try_potential(self, potential: Floats) -> Floats:
        """Lower the upper bound by the rates ``1 / k`` of one interior potential, if that helps.

        Returns how much each pair's slack weighs on the cost of those rates.
        """
        minor, program = self.minor, self._program
        slacks = minor.gaps + minor.drift @ potential
        found = minor.divergences(potential[None], slacks[None])
        floor = 1 / found.divergence[0]
        solution = program.cheapest_above(floor)
        self._offer(solution.rates)
        # The elasticity of k in the slack turns a share of the bound into a share of its gradient.
        elasticity = np.where(floor > 0, found.multiplier[0], 0) * slacks * floor
        weights: Floats = solution.floor_weights * elasticity
        return weights

    def _offer(self, rates: Floats) -> float:
        """The cost of rates that satisfy every cut. They are kept if they are the cheapest yet."""
        if (cost := self._program.cost(rates)) < self.upper:
            self.upper, self.rates = cost, rates
        return cost

    def _solve_program(self) -> tuple[Floats, list[Cut]]:
        """Raise the lower bound. Return the program's rates, made positive, and its active cuts."""
        program, floor = self._program, 1 / self._one_pair
        unit = self.lower or floor @ program.slacks or self.upper or 1
        solution = program.solve(floor, self._cuts, unit)
        if solution.lower > self.lower:
            self.lower = solution.lower
            if solution.weights.max(initial=0) > solution.floor_weights.max():
                self.binding = self._cuts[solution.weights.argmax()]
            else:
                pair = np.array([solution.floor_weights.argmax()])
                corner = self._corners[self.minor.pair_node[pair[0]]]
                self.binding = Cut(corner, pair, self._one_pair[pair])
        active = [self._cuts[row] for row in np.flatnonzero(solution.weights)]
        spread = TOLERANCE / 10 * (self.lower or unit) / len(floor) / program.slacks
        return solution.rates + spread, active

    def _tighten(self) -> None:
        minor, budget = self.minor, self.minor.budget
        potential = self._reweigh_centre(until=budget.spent + budget.left / 5)
        if minor.n_nodes > _FEW_NODES:
            self._try_affine_rules(potential, until=budget.spent + budget.left / 2)
        if minor.n_nodes > MOST_NODES:
            self._cut_locally(_LOOSE_TOLERANCE)
            return
        searcher = BranchAndBound(self._program)
        # A rough proof comes first, as the budget may not last for a precise one.
        for tolerance in (100 * _LOOSE_TOLERANCE, _LOOSE_TOLERANCE, TOLERANCE):
            while not self.closed:
                rates = self._cut_locally(tolerance)
                try:
                    found = searcher.search(rates, 1 - tolerance / 2, violated=1 - tolerance / 4)
                finally:
                    if searcher.proven > 0:
                        self._offer(rates / searcher.proven)
                if not self._add_cuts(found, rates, tolerance):
                    break

    def _cut_locally(self, tolerance: float) -> Floats:
        """Add cuts until the local search finds no more, and return the program's last rates."""
        while True:
            rates, active = self._solve_program()
            if self.closed or not (
                self._add_cuts(active, rates, tolerance)
                or self._add_cuts(self._starting_cuts(rates), rates, tolerance)
            ):
                return rates

    def _reweigh_centre(self, until: float) -> Floats:
        """Lower the upper bound, by giving more slack to the pairs that cause the most of it.

        Stops once `until` seconds are spent, and returns the best potential.
        """
        potential = best = self._program.centre
        shares = self._floor_weights
        weights = np.full(len(shares), 1 / len(shares))
        for _ in range(_REWEIGHTINGS):
            if self.closed or self.minor.budget.spent > until or not shares.sum() > 0:
                break
            weights, before = 0.7 * weights + 0.3 * shares / shares.sum(), self.upper
            with contextlib.suppress(ConvergenceError):
                potential = self.minor.analytic_centre(potential, weights)[0]
                shares = self._try_potential(potential)
            best = potential if self.upper < before else best
        return best

    def _try_affine_rules(self, potential: Floats, until: float) -> None:
        """Lower the upper bound, by rules that move part of the way from a base to each corner."""
        minor, program = self.minor, self._program

        def cost(base: Floats, part: float) -> float:
            if self.closed or minor.budget.spent + affine_rule_cost(minor) > until:
                return np.inf
            floor = affine_rule_rates(minor, (1 - part) * base + part * self._corners)
            if not np.isfinite(floor).all():
                return np.inf
            return self._offer(program.cheapest_above(floor).rates)

        bases = potential, program.centre, self._corners.mean(axis=0)
        base = min(bases, key=lambda it: cost(it, 0.45))
        for part in (0.25, 0.7, 0.9, 0.1):
            cost(base, part)

    def _starting_cuts(self, rates: Floats) -> list[Cut]:
        """Where local searches start: at each pair's one-pair change, and at the centre."""
        minor, centre = self.minor, self._program.centre[None]
        divergences = minor.divergences(centre, minor.slacks(centre)).divergence[0]
        starts = [cheapest_cut(minor, centre[0], divergences, rates)]
        for pair, node in enumerate(minor.pair_node):
            pairs, divergences = self._routes[node].copy(), np.zeros(minor.n_nodes)
            pairs[node], divergences[node] = pair, self._one_pair[pair]
            starts.append(Cut(self._corners[node], pairs, divergences))
        return starts

    def _add_cuts(self, starts: list[Cut], rates: Floats, tolerance: float) -> bool:
        """Search from each start. Keep the cuts that the rates violate, and say if there is any."""
        known = {cut.divergences.tobytes() for cut in self._cuts}
        n_before = len(self._cuts)
        for start in starts:
            cut = descend(self.minor, self._routes, start, rates, tolerance)
            violated = information(cut, rates) < 1 - tolerance / 4
            if violated and cut.divergences.tobytes() not in known:
                known.add(cut.divergences.tobytes())
                self._cuts.append(cut)
        return len(self._cuts) > n_before
