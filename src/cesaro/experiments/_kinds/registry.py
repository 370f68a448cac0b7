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


def adapter_of(model: Any, **options: Any) -> ModelAdapter:
    """Load a model as `cesaro.load` does, and wrap it in the adapter of its kind."""
    loaded = loading.load(model, **options)
    return next(kind for kind in KINDS.values() if isinstance(loaded, kind.model_class))(loaded)
