import numpy as np
import pyarrow as pa
import pytest

from cesaro._util.labels import canonical, is_rounded, lookalikes, match


def test_a_number_is_one_label_however_a_program_saves_it():
    rng = np.random.default_rng(0)
    for number in [0, -3, 20270301001, *(rng.random(200) * 10 ** rng.integers(1, 15, 200))]:
        whole = int(number)
        by_arrow = pa.array([float(whole)]).cast(pa.string())[0].as_py()
        for saved in whole, float(whole), by_arrow, f"{whole:f}", f"{whole:.18e}", f" {whole} ":
            assert canonical(saved) == str(whole)
    assert canonical("5e-01") == "0.5"
    assert canonical("2027-03-01 00:00:00") == "2027-03-01"


def test_labels_that_may_differ_are_not_the_same():
    labels = ["1", "01", "1.000", "1,0", "1.1", "1.10", "2E1", "20", "a", "A", "(1, 0)"]
    labels += [str(2**53), str(2**53 + 1)]
    assert len(set(map(canonical, labels))) == len(labels)


@pytest.mark.parametrize(
    "pair", [("01", "1"), ("rich.", "rich"), ("very-rich", "Very  rich"), ("1 000", "1000")]
)
def test_retyped_labels_look_alike(pair):
    assert lookalikes(["x", *pair]) == pair


def test_other_labels_do_not_look_alike():
    assert lookalikes(["1", "1.0", "-1", "1.1", "1.10", "A+", "A-", "1-2", "12", "1 2"]) is None


def test_a_label_matches_only_where_it_has_one_reading():
    assert match(["1.0", "0.50", "7", "Dry"], ["007", "0.5", "1", "dry"]) == [2, 1, 0, -1]
    assert match(["1.1", "1.10"], ["1.1"]) == [0, -1]
    assert match(["1", "01"], ["01", "001"]) == [-1, 0]
    assert match(["Dry", "AB"], ["dry", "ab", "Ab"], retyped=True) == [0, -1]


def test_a_number_that_a_spreadsheet_has_rounded_is_recognized():
    assert all(map(is_rounded, ["2.02703E+11", "2,02703E+11", "2.02703e+10"]))
    assert not any(map(is_rounded, ["2.0270301001e+10", "1e+05", "2E1", "20270301001"]))
