"""The kinds of model, by the names that results folders store."""

from typing import Any

from cesaro import loading
from cesaro._util.registry import Registry
from cesaro.experiments._kinds.base import ModelAdapter

KINDS: Registry[type[ModelAdapter]] = Registry(
    "kind of model",
    {
        "mdp": "cesaro.experiments._kinds.mdp:MDPAdapter",
        "lq": "cesaro.experiments._kinds.lq:SystemAdapter",
    },
)


def adapter_of(model: Any, minimize: bool = False, /, **options: Any) -> ModelAdapter:
    """Load a model as `cesaro.load` does, and wrap it in the adapter of its kind.

    To `minimize`, its rewards are negated. That is another model, whose runs are stored apart.
    """
    loaded = loading.load(model, **options)
    loaded = loading.load(loaded, negate=True) if minimize else loaded
    return next(kind for kind in KINDS.values() if isinstance(loaded, kind.model_class))(loaded)
