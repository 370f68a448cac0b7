import pickle

import numpy as np
import pytest

import cesaro
from cesaro import lq

NAME = "riverswim:n=4"
RIGHT = [1] * 4


@pytest.mark.parametrize(
    "question",
    [
        lambda model: cesaro.solve(model).gain,
        lambda model: cesaro.solve(mdp=model, minimize=True).gain,
        lambda model: cesaro.diameter(model),
        lambda model: cesaro.evaluate(model, RIGHT).bias,
        lambda model: cesaro.stationary(model, RIGHT),
        lambda model: cesaro.mixing_time(model, RIGHT),
        lambda model: cesaro.simulate(model, "uniform", 100).regret,
    ],
)
def test_a_name_or_a_path_stands_for_its_model(question, tmp_path):
    cesaro.save(NAME, path := tmp_path / "river.json")
    for model in NAME, path:
        np.testing.assert_array_equal(question(model), question(cesaro.load(NAME)))


def test_a_system_goes_to_its_own_functions(tmp_path):
    cesaro.save(lq.laplacian(), path := tmp_path / "plant.json")
    assert cesaro.solve(path).cost == pytest.approx(32.80426)
    assert cesaro.evaluate("laplacian", -0.1 * np.eye(3)).cost == pytest.approx(177.5106)
    assert cesaro.simulate(lq.laplacian(), "oracle", 100).pseudo_regret[-1] < 1e-20
    with pytest.raises(cesaro.ModelError, match="is a linear-quadratic system"):
        cesaro.diameter("laplacian")


def test_swapped_arguments_of_save_are_named(tmp_path):
    with pytest.raises(cesaro.CesaroError, match="and then a path"):
        cesaro.save(tmp_path / "river.json", cesaro.load(NAME))


def test_the_functions_can_be_sent_to_other_processes():
    assert pickle.loads(pickle.dumps(cesaro.solve)) is cesaro.solve


def test_a_warning_points_at_the_users_line():
    with pytest.warns(cesaro.GuaranteeWarning) as caught:
        cesaro.simulate("trap", "ucrl2", 10)
    assert caught[0].filename == __file__
