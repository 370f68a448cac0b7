"""A cohort of a trial that is kept in memory, for rehearsals and benchmarks."""

from collections import deque

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.learners import Learner
from cesaro.trials._inference.conclusions import Conclusions, conclude
from cesaro.trials._inference.data import Design, Lost, Outcomes
from cesaro.trials._inference.posterior import Posterior
from cesaro.trials.allocation import Request, allocate, generator, posterior_of

_REFIT_GROWTH = 1.03
"""The posterior is kept until the outcomes have grown by this factor, as they do in 33 seasons."""


class SimulatedCohort:
    """Recommends what a live trial with the same seed recommends, and concludes as it does.

    Attributes:
        design: The states and actions. It may be replaced, to add or retire an action.
    """

    def __init__(self, design: Design, learner: Learner, seed: int) -> None:
        self.design, self._learner, self._seed = design, learner, seed
        self._parts: list[Outcomes] = []
        self._n_outcomes = self._n_recommended = self._n_fitted = self._n_seasons = 0
        self._pending = np.zeros(design.n_pairs, np.int64)
        self._lost = Lost.of([])
        self._last = np.zeros(0, np.int64)
        self._awaited: deque[Ints] = deque()
        self._posterior: Posterior | None = None
        self._fitted_design = design

    def recommend(self, states: Ints, limits: Floats | None = None) -> Ints:
        """The pair of each unit. Those of the last season come first, unless replaced."""
        informed = self._learner.name != "uniform"
        posterior = self._fitted(_REFIT_GROWTH) if informed else None
        rng = generator(self._seed, "allocation", self._n_recommended)
        previous = np.append(self._last, np.full(len(states) - len(self._last), -1))
        request = Request(posterior, self._pending, states, previous)
        self._last = pairs = allocate(self.design, self._learner, [request], rng, limits)[0].pairs
        self._n_recommended += len(pairs)
        self._awaited.append(pairs)
        self._pending += np.bincount(pairs, minlength=self.design.n_pairs)
        return pairs

    def replace_units(self, new: Bools) -> None:
        """Put new units, which have no action to keep, in these places."""
        self._last = np.where(new, -1, self._last)

    def record(self, outcomes: Outcomes) -> None:
        """Take in the outcomes of the earliest awaited season or, before the first, old records.

        Seasons are numbered from 0, one for each call.
        """
        self._parts.append(outcomes)
        self._n_outcomes += len(outcomes.pair)
        if self._awaited:
            drawn = self._awaited.popleft()
            self._pending -= np.bincount(drawn, minlength=self.design.n_pairs)
            if len(outcomes.pair) < len(drawn):
                units = np.setdiff1d(np.arange(len(drawn)), outcomes.unit)
                no = np.zeros_like(units)
                lost = units, no + self._n_seasons, drawn[units], no, no
                self._lost = Lost(*map(np.append, self._lost, lost))
        self._n_seasons += 1

    def record_late(self, outcomes: Outcomes) -> None:
        """Take in outcomes that were missing when their season, which is one, was recorded."""
        joined, lost = Outcomes.joined([*self._parts, outcomes]), self._lost
        self._parts = [joined.select(joined.season.argsort(kind="stable"))]
        self._n_outcomes += len(outcomes.pair)
        found = np.isin(lost.season, outcomes.season) & np.isin(lost.unit, outcomes.unit)
        self._lost = lost.select(~found)

    def conclusions(self) -> Conclusions | None:
        """What the outcomes so far show, or None if there are none."""
        posterior = self._fitted(1.0)
        return conclude(self.design, posterior) if posterior else None

    def _fitted(self, growth: float) -> Posterior | None:
        if self._n_outcomes > growth * self._n_fitted or self._fitted_design is not self.design:
            self._parts = [Outcomes.joined(self._parts)]
            self._posterior = posterior_of(self.design, self._parts[0], self._lost, self._seed)
            self._n_fitted, self._fitted_design = self._n_outcomes, self.design
        return self._posterior
