"""Whether a run is sampled in bulk or stepped, and whether it can end in reasonable time.

Both answers depend on the run's inputs alone, never on the clock, the seed or the checkpoints.
"""

from typing import Any

from cesaro._util import options
from cesaro.errors import ModelError
from cesaro.learners import EpisodicLearner, Learner, make
from cesaro.model import MDP
from cesaro.simulation._engine.drivers import AnyLearner, name_of

LONGEST_STEPPED_BY_DEFAULT = 10**8
"""With ``bulk=None``, runs of up to this many steps are always stepped."""

DAY = 86_400.0
_COMPILED_STEPS_PER_SECOND, _PYTHON_STEPS_PER_SECOND = 1e8, 5e5


def uses_bulk(
    mdp: MDP, learner: AnyLearner, horizon: int, bulk: bool | None = None, record: bool = False
) -> bool:
    """Whether `simulate` samples a run with these arguments in bulk.

    Raises:
        ModelError: If `bulk` is True and the run can only be stepped. The message says why.
    """
    bulk = options.check("bulk", bulk, bool | None)
    reason = why_not_bulk(mdp, learner, record)
    if bulk and reason:
        raise ModelError(f"bulk=True is not possible: {reason}")
    return not reason and horizon > LONGEST_STEPPED_BY_DEFAULT if bulk is None else bulk


def why_not_bulk(mdp: MDP, learner: AnyLearner, record: bool) -> str | None:
    """The reason why a run must be played one step at a time, or None."""
    own = make(learner) if isinstance(learner, str) else learner
    if not isinstance(own, EpisodicLearner):
        return f"{name_of(own)} decides at every step, and bulk sampling needs an episodic learner"
    if own.keeps_observations:
        return f"{own.name} keeps every observation in order, and bulk sampling draws only counts"
    if record:
        return "record=True keeps every step, and bulk sampling draws only counts"
    if mdp.noise == "beta":
        return "the rewards have Beta noise, whose sums cannot be drawn exactly"
    return None


def stepping_seconds(learner: Any, horizon: int) -> float:
    """Roughly the least time in which a run can be stepped. A slow learner takes longer."""
    compiled = isinstance(learner, Learner)
    return horizon / (_COMPILED_STEPS_PER_SECOND if compiled else _PYTHON_STEPS_PER_SECOND)
