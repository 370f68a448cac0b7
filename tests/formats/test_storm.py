"""DRN in both directions against Storm itself, where stormpy is installed."""

import numpy as np
import pytest

import cesaro

stormpy = pytest.importorskip("stormpy")

COUNTER = """
mdp
module counter
  x : [0..2] init 1;
  [up] x < 2 -> 0.25 : (x' = x + 1) + 0.75 : (x' = x);
  [reset] x > 0 -> (x' = 0);
endmodule
rewards "pay"
  x = 1 : 0.5;
  [reset] x = 2 : 9;
endrewards
"""


def storm_gains(model):
    result = stormpy.model_checking(model, stormpy.parse_properties("Rmax=? [LRA]")[0])
    return [result.get_value(state) for state in range(model.nr_states)]


@pytest.mark.parametrize("name", ["riverswim", "four-rooms", "crop-rotation", "three-state"])
def test_storm_reads_what_we_write_and_we_read_it_back(tmp_path, name):
    mdp = cesaro.load(name)
    cesaro.save(mdp, tmp_path / "ours.drn")
    model = stormpy.build_model_from_drn(str(tmp_path / "ours.drn"))
    assert list(model.initial_states) == np.flatnonzero(mdp.start).tolist()
    np.testing.assert_allclose(storm_gains(model), cesaro.solve(mdp).gain, atol=1e-5)
    stormpy.io.export_to_drn(model, str(tmp_path / "storms.drn"))
    again = cesaro.load(tmp_path / "storms.drn")
    np.testing.assert_allclose(again.transitions.toarray(), mdp.transitions.toarray(), atol=1e-9)
    np.testing.assert_allclose(again.reward, mdp.reward, atol=1e-9)


def test_we_read_a_prism_model_with_its_names(tmp_path):
    (tmp_path / "counter.prism").write_text(COUNTER)
    options = stormpy.BuilderOptions()
    options.set_build_choice_labels()
    options.set_build_state_valuations()
    options.set_build_all_reward_models()
    program = stormpy.parse_prism_program(str(tmp_path / "counter.prism"))
    model = stormpy.build_model(program, options=options)
    stormpy.io.export_to_drn(model, str(tmp_path / "counter.drn"))
    mdp = cesaro.load(tmp_path / "counter.drn")
    assert mdp.start[mdp.state_number("x=1")] == 1
    assert set(mdp.pair_labels) == {"up", "reset"}
    np.testing.assert_allclose(cesaro.solve(mdp).gain, (4 * 0.5 + 9) / 9)
    np.testing.assert_allclose(storm_gains(model), (4 * 0.5 + 9) / 9, atol=1e-5)


QUEUE = """
ctmc
module queue
  n : [0..3] init 0;
  [come] true -> 2 : (n' = min(n + 1, 3));
  [go] n > 0 -> 3 : (n' = n - 1);
endmodule
rewards "pay"
  true : n;
  [go] true : 5;
  [come] n = 3 : 7;
endrewards
"""


def test_we_read_a_continuous_time_chain(tmp_path):
    (tmp_path / "queue.prism").write_text(QUEUE)
    program = stormpy.parse_prism_program(str(tmp_path / "queue.prism"), prism_compatibility=True)
    model = stormpy.build_model(program)
    stormpy.io.export_to_drn(model, str(tmp_path / "queue.drn"))
    result = stormpy.model_checking(model, stormpy.parse_properties("R=? [LRA]")[0])
    gain = cesaro.solve(tmp_path / "queue.drn").gain
    np.testing.assert_allclose(gain, result.get_value(0), rtol=1e-5)
