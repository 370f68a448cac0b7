"""Three learners, which differ in the controller that they propose, and two baselines."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cesaro._util import options
from cesaro._util.arrays import Floats
from cesaro.errors import unknown
from cesaro.lq.base import ControlLearner, Plan, Problem
from cesaro.lq.estimation import Ellipsoid, Moments, least_squares
from cesaro.lq.lagrangian_relaxation import optimistic_regulator
from cesaro.lq.riccati import is_stable, lifted, regulator

_WITNESSES = 24
_WITNESS_SPREAD = 1.5
_SAMPLING_ATTEMPTS = 5
_FIRST_EXPLORATION = 1e-4


@dataclass
class _Estimating(ControlLearner):
    """Estimates the system, and plays a proposed controller once it can trust it.

    A controller is trusted if it stabilizes every one of some draws from a widened posterior.
    Otherwise the last one is kept if it is trusted still, or else the initial one, and noise is
    added. An episode ends when time has grown by half, or when it has gathered as much
    information as all before it. A state that starts to grow does that within a few steps.
    """

    always_explores: ClassVar[bool] = False

    exploration: options.Positive = 0.3
    bound: options.Positive = 1000.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._controller: Floats | None = None

    @abstractmethod
    def propose(
        self, problem: Problem, estimate: Ellipsoid, rng: np.random.Generator
    ) -> Floats | None:
        """The controller that it would like to play, if it finds one."""

    def estimate(self, problem: Problem, moments: Moments) -> Ellipsoid:
        """The confidence ellipsoid."""
        return least_squares(moments, problem.noise, bound=self.bound)

    def plan(self, problem: Problem, moments: Moments, rng: np.random.Generator) -> Plan:
        n, d = moments.cross.shape
        if moments.time == 0:  # Nothing is known of how strongly inputs act, so start gently.
            price = np.vdot(problem.weights[:n, :n], problem.noise) or 1.0
            noise = _FIRST_EXPLORATION * price * np.linalg.inv(problem.weights[n:, n:])
            return Plan(problem.controller, noise, max_length=d + 2)

        estimate = self.estimate(problem, moments)
        witnesses = estimate.sample(rng, _WITNESSES, _WITNESS_SPREAD)

        def trusted(controller: Floats | None) -> bool:
            return controller is not None and is_stable(witnesses @ lifted(controller))

        proposal = self.propose(problem, estimate, rng)
        if accepted := trusted(proposal):
            self._controller = proposal
        elif not trusted(self._controller):
            self._controller = None
        # The initial controller may be costly, so the noise does not fade until it is replaced.
        share = 1.0 if self._controller is None else self.exploration / np.sqrt(moments.time)
        explores = self.always_explores or not accepted
        return Plan(
            controller=problem.controller if self._controller is None else self._controller,
            exploration=share * _costly_noise(problem, estimate) if explores else None,
            max_length=max(moments.time // 2, d),
            whitener=estimate.whitener / np.sqrt(d),
        )


def _costly_noise(problem: Problem, estimate: Ellipsoid) -> Floats:
    """The covariance of an input noise that would about double the optimal cost, in any units."""
    n, d = estimate.center.shape
    nominal = regulator(estimate.center, problem.weights)
    bias, B = nominal.bias if nominal else problem.weights[:n, :n], estimate.center[:, n:]
    inverse = np.linalg.inv(problem.weights[n:, n:] + B.T @ bias @ B)
    return np.asarray((np.vdot(bias, problem.noise) or 1) / (d - n) * (inverse + inverse.T) / 2)


@dataclass
class CertaintyEquivalence(_Estimating):
    """Plays the estimate's optimal controller, plus noise whose variance falls as 1/sqrt(t).

    After Mania, Tu and Recht (2019), and Simchowitz and Foster (2020).

    Attributes:
        exploration: The noise costs about this many times J / sqrt(t) a step, for an optimal
            cost J.
        bound: An upper bound on the Frobenius norm of [A B], which sets the regularization.
    """

    name = "lq-ce"
    revision = 1
    always_explores = True

    def propose(
        self, problem: Problem, estimate: Ellipsoid, rng: np.random.Generator
    ) -> Floats | None:
        found = regulator(estimate.center, problem.weights)
        return found.controller if found else None


@dataclass
class Thompson(_Estimating):
    """Plays the optimal controller of a system drawn from the Gaussian posterior.

    After Ouyang, Gagrani and Jain (2017). Draws that cannot be stabilized are rejected.

    Attributes:
        spread: Multiplies the posterior's deviations.
        exploration, bound: As for `CertaintyEquivalence`, but noise is added only while the
            proposed controller is not trusted.
    """

    name = "lq-thompson"
    revision = 1

    spread: options.Positive = 1.0

    def propose(
        self, problem: Problem, estimate: Ellipsoid, rng: np.random.Generator
    ) -> Floats | None:
        for dynamics in estimate.sample(rng, _SAMPLING_ATTEMPTS, self.spread):
            if found := regulator(dynamics, problem.weights):
                return found.controller
        return None


@dataclass
class Optimism(_Estimating):
    """Plays the best controller for the most favourable dynamics, by Lagrangian relaxation.

    After Abeille and Lazaric (2020).

    Attributes:
        scale: Multiplies the ellipsoid's radius. At 1, the cost that it hopes for stays below
            the optimal cost with probability 1 - delta, and it explores far more.
        delta: The ellipsoid's probability of failure.
        exploration, bound: As for `Thompson`.
    """

    name = "lq-optimism"
    revision = 1

    scale: options.Positive = 0.1
    delta: options.Level = 0.05

    def estimate(self, problem: Problem, moments: Moments) -> Ellipsoid:
        return least_squares(moments, problem.noise, bound=self.bound, delta=self.delta)

    def propose(
        self, problem: Problem, estimate: Ellipsoid, rng: np.random.Generator
    ) -> Floats | None:
        found = optimistic_regulator(estimate, problem.weights, self.scale)
        return found.controller if found else None


@dataclass
class Initial(ControlLearner):
    """Keeps the initial controller, and never learns."""

    name = "lq-initial"
    revision = 1

    def plan(self, problem: Problem, moments: Moments, rng: np.random.Generator) -> Plan:
        return Plan(problem.controller)


@dataclass
class Oracle(Initial):
    """Is handed the optimal controller, and keeps it."""

    name = "oracle"
    revision = 1

    @property
    def needs_model(self) -> bool:
        return True


LEARNERS: dict[str, type[ControlLearner]] = {
    "default": CertaintyEquivalence,
    **{it.name: it for it in (CertaintyEquivalence, Thompson, Optimism, Initial, Oracle)},
}
"""The learners for systems, by name."""


def make(spec: str) -> ControlLearner:
    """A learner from its name and options, such as ``lq-optimism:scale=1``."""
    name, given = options.split(spec)
    if name not in LEARNERS:
        raise unknown("learner for a linear-quadratic system", name, LEARNERS)
    return options.call(name, LEARNERS[name], given)
