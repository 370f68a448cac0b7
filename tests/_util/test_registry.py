import math

import pytest

from cesaro import ModelError
from cesaro._util.registry import Registry


def test_an_entry_is_imported_only_when_it_is_used():
    registry = Registry("function", {"root": "math:sqrt", "absent": "no_such_module:f"})
    registry["floor"] = math.floor
    assert list(registry) == ["root", "absent", "floor"]
    assert "absent" in registry
    assert (registry["root"], registry.look_up("floor")) == (math.sqrt, math.floor)


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(ModelError, match="unknown function 'roots'; did you mean 'root'"):
        Registry("function", {"root": math.sqrt}).look_up("roots")
