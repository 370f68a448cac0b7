import numpy as np
import pytest

from cesaro import ModelError
from cesaro._util import options
from cesaro._util.options import Count, Finite, Level, Probability


def river(n: Count, slip: Probability = 0.1, wide: bool = False):
    return n, slip, wide


def test_split_and_join_undo_each_other():
    assert options.split(" psrl : alpha = 1, ,prior=a=b") == (
        "psrl",
        {"alpha": "1", "prior": "a=b"},
    )
    assert options.join(*options.split("psrl:alpha=1,beta=2")) == "psrl:alpha=1,beta=2"
    assert options.join(*options.split("psrl:")) == "psrl"


@pytest.mark.parametrize(("spec", "message"), [("a:n", "key=value"), ("a:n=1,n=2", "twice")])
def test_malformed_options_are_refused(spec, message):
    with pytest.raises(ModelError, match=message):
        options.split(spec)


@pytest.mark.parametrize("value", ["1e3", "1000", "1_000", ".1E+4", 1e3, np.int32(1000)])
def test_a_count_may_be_written_in_many_ways(value):
    count = options.check("n", value, Count)
    assert (count, type(count)) == (1000, int)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        *[(it, Count) for it in (0, 2.5, "1.55e1", True, "1e999", "1.2.3e4", "many", None)],
        *[(it, Probability) for it in ("nan", -0.1, 1.1)],
        *[(0, Level), (1, Level), ("inf", Finite)],
    ],
)
def test_a_bad_value_gets_one_line(value, kind):
    with pytest.raises(ModelError, match=r"^n is .+, but should be [^\n]+$"):
        options.check("n", value, kind)


def test_call_converts_text_and_names_what_is_wrong():
    assert options.call("river", river, {"n": "1e1", "wide": "false"}) == (10, 0.1, False)
    with pytest.raises(ModelError, match="did you mean 'slip'"):
        options.call("river", river, {"n": 1, "slips": 0})
    with pytest.raises(ModelError, match="river needs the option n"):
        options.call("river", river, {})


@pytest.mark.parametrize(("typed", "value"), [("1/3", 1 / 3), ("0,25", 0.25), ("25%", 0.25)])
def test_fractions_and_decimal_commas(typed, value):
    _, given = options.split(f"river:slip={typed},n=2")
    assert options.call("river", river, given) == (2, value, False)
    assert options.check("range", ("0", typed), tuple[Finite, Finite]) == (0, value)


def test_a_comma_that_may_mean_two_things_is_refused():
    assert options.check("means", "0,2/0,5", options.Numbers) == [0.2, 0.5]
    for typed, kind in (
        ("1,000", Count),
        ("1.000", Count),
        ("1,250", Finite),
        ("0,1", options.Numbers),
    ):
        with pytest.raises(ModelError, match="should"):
            options.check("n", options.split(f"a:n={typed}")[1]["n"], kind)
