"""Whether a run is sampled in bulk or stepped, and whether it can end in reasonable time.

Both answers depend on the run's inputs alone, never on the clock, the seed or the checkpoints.
"""

from cesaro._util import options
from cesaro.errors import ModelError
from cesaro.learners import EpisodicLearner, Learner, make
from cesaro.model import MDP
from cesaro.simulation._engine.bulk.leaps import can_leap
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
    if bulk is not None:
        bulk = options.check("bulk", bulk, bool)
    reason = _why_not_bulk(mdp, learner, record)
    if bulk and reason:
        raise ModelError(f"bulk=True is not possible: {reason}")
    return not reason and horizon > LONGEST_STEPPED_BY_DEFAULT if bulk is None else bulk


def _why_not_bulk(mdp: MDP, learner: AnyLearner, record: bool) -> str | None:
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


def check_duration(
    mdp: MDP, learner: AnyLearner, horizon: int, bulk: bool | None, record: bool
) -> float:
    """Roughly the least number of seconds that a run can take, or 0 if it can leap.

    Raises:
        ModelError: If that is over a day, and `bulk` is None.
    """
    compiled = isinstance(learner, Learner)
    seconds = horizon / (_COMPILED_STEPS_PER_SECOND if compiled else _PYTHON_STEPS_PER_SECOND)
    reason = _why_not_bulk(mdp, learner, record)
    if uses_bulk(mdp, learner, horizon, bulk, record):
        if seconds <= DAY or mdp.derived(can_leap):
            return 0.0
        reason = "the model is too large"
    if bulk is None and seconds > DAY:
        raise ModelError(
            f"{horizon:,} steps would take {seconds / DAY:,.1f} days or more, as they cannot be "
            f"sampled in bulk: {reason}. Choose a shorter horizon, or pass bulk=False to step "
            "through them all the same"
        )
    return seconds
