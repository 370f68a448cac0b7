"""Simplicial branch and bound, which proves that rates are informative about every confusing model.

For a fixed multiplier, ``KL + multiplier * (slack - rise)`` of a tilted law is a lower bound on
``k_z(w)``. It is a minimum of affine functions of w, so it is concave. Minima over a node's pairs
and sums over nodes stay concave. The least value at the vertices of a simplex therefore bounds the
information on the whole simplex. With multipliers close to the vertices' own, the bound's error
falls as the square of the simplex's size.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import linalg, spatial

from cesaro._util.arrays import Floats, Ints
from cesaro._util.budget import sweep_cost
from cesaro.bounds._program.linear_program import LinearProgram
from cesaro.bounds._program.local_search import cheapest_cut
from cesaro.bounds._program.minor import Cut

MOST_NODES = 7
"""The work grows exponentially with the number of nodes, so a larger minor is not searched."""

_BATCH_ENTRIES = 2**17


class Vertices(NamedTuple):
    """One row per vertex: its potential, and each pair's slack, multiplier and divergence there."""

    potentials: Floats
    slacks: Floats
    multipliers: Floats
    divergences: Floats


class BranchAndBound:
    """A partition of the polytope of potentials into simplices, refined for one set of rates.

    Attributes:
        proven: A lower bound on the information at every potential, from the latest `search`.
    """

    def __init__(self, program: LinearProgram) -> None:
        minor = self.minor = program.minor
        self._factor, self.proven = program.factor, 0.0
        # In these coordinates the polytope holds the unit ball, and is not much larger.
        to_potential = linalg.inv(program.factor)
        normals = -(minor.drift[:, 1:] @ to_potential) / program.slacks[:, None]
        points, self._first_simplices = _triangulate(normals)
        potentials = program.centre + np.pad(points @ to_potential.T, ((0, 0), (1, 0)))
        shares = 1 - points @ normals.T
        slacks = np.where(shares > 1e-9, shares * program.slacks, 0)
        self._first_vertices = self._evaluate(potentials, slacks)

    def _evaluate(self, potentials: Floats, slacks: Floats) -> Vertices:
        found = self.minor.divergences(potentials, slacks)
        return Vertices(potentials, slacks, found.multiplier, found.divergence)

    def search(self, rates: Floats, goal: float, violated: float) -> list[Cut]:
        """Refine until the information is `proven` to be `goal` or more, and return no cuts.

        If potentials are met whose information is under `violated`, return their cuts instead.
        """
        minor, self.proven = self.minor, 0.0
        vertices, simplices = self._first_vertices, self._first_simplices
        newest, bounds = vertices, self._bounds(vertices, simplices, rates)
        batch = _BATCH_ENTRIES // (minor.n_nodes * len(rates)) + 1
        while len(bounds):
            self.proven = min(float(bounds.min()), goal)
            totals = self._sum_over_nodes(rates * newest.divergences)
            if totals.min() < violated:
                return [
                    cheapest_cut(minor, newest.potentials[row], newest.divergences[row], rates)
                    for row in np.argsort(totals)[:3]
                ]
            minor.budget.spend(1e-3 + sweep_cost(40 * len(bounds) + 4 * vertices.slacks.size))
            minor.budget.hold(8 * 8 * vertices.slacks.size)
            order = np.argsort(bounds)[: np.count_nonzero(bounds < goal)]
            if not len(order):
                break
            split, waiting = order[:batch], order[batch:]
            newest, halves = self._bisect(vertices, simplices[split])
            vertices = Vertices(*map(np.concatenate, zip(vertices, newest, strict=True)))
            refined = np.maximum(self._bounds(vertices, halves, rates), np.tile(bounds[split], 2))
            simplices = np.concatenate([simplices[waiting], halves])
            bounds = np.append(bounds[waiting], refined)
        return []

    def _bisect(self, vertices: Vertices, simplices: Ints) -> tuple[Vertices, Ints]:
        """Halve each simplex across its longest edge. Return the new vertices and the halves."""
        ends = np.array(list(combinations(range(simplices.shape[1]), 2)))
        points = vertices.potentials[simplices][..., 1:] @ self._factor.T
        lengths = np.square(points[:, ends[:, 0]] - points[:, ends[:, 1]]).sum(axis=2)
        longest, rows = ends[lengths.argmax(axis=1)], np.arange(len(simplices))
        edges = np.sort(simplices[rows[:, None], longest], axis=1)
        n_vertices = len(vertices.slacks)
        codes, midpoint = np.unique(edges @ [n_vertices, 1], return_inverse=True)
        one, other = np.divmod(codes, n_vertices)
        halves = np.stack([simplices, simplices])
        halves[0, rows, longest[:, 0]] = halves[1, rows, longest[:, 1]] = n_vertices + midpoint
        midpoints = self._evaluate(*((field[one] + field[other]) / 2 for field in vertices[:2]))
        return midpoints, np.concatenate(halves)

    def _bounds(self, vertices: Vertices, simplices: Ints, rates: Floats) -> Floats:
        """A lower bound on the information in each simplex."""
        corners, own = simplices.ravel(), vertices.multipliers[simplices]
        shared = np.minimum(own.mean(axis=1), 1.25 * own.min(axis=1)).repeat(own.shape[1], axis=0)
        # A pair that can rise at no vertex can rise nowhere in the simplex: its k is 0 or inf.
        fixed = np.isinf(shared)
        potentials, slacks = vertices.potentials[corners], vertices.slacks[corners]
        minorants = self.minor.minorants(potentials, slacks, np.where(fixed, 0, shared))
        minorants[fixed] = vertices.divergences[corners][fixed]
        least: Floats = self._sum_over_nodes(rates * minorants).reshape(simplices.shape).min(axis=1)
        return least

    def _sum_over_nodes(self, terms: Floats) -> Floats:
        totals: Floats = np.minimum.reduceat(terms, self.minor.node_ptr[:-1], axis=1).sum(axis=1)
        return totals


def _triangulate(normals: Floats) -> tuple[Floats, Ints]:
    """The vertices of the polytope ``normals @ x <= 1``, and simplices that cover it."""
    n_dimensions = normals.shape[1]
    if n_dimensions == 1:
        return 1 / np.array([[normals.min()], [normals.max()]]), np.array([[0, 1]])
    origin = np.zeros(n_dimensions)
    halfspaces = np.column_stack([normals, -np.ones(len(normals))])
    points = spatial.HalfspaceIntersection(halfspaces, origin).intersections
    points = np.vstack([points[np.unique(points.round(10), axis=0, return_index=True)[1]], origin])
    simplices = spatial.Delaunay(points, qhull_options="QJ Qbb").simplices.astype(np.int64)
    volumes = np.abs(np.linalg.det(points[simplices[:, 1:]] - points[simplices[:, :1]]))
    return points, simplices[volumes > 1e-12 * volumes.max()]
