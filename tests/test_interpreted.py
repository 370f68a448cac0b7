"""With NUMBA_DISABLE_JIT=1 the kernels run as Python, so that a debugger can follow them."""

import json
import os
import subprocess
import sys

import pytest

JOB = """
import json, warnings
import cesaro

warnings.simplefilter("error")
warnings.simplefilter("ignore", cesaro.GuaranteeWarning)
found = {}
for model in "riverswim", "trap", "four-rooms", "garnet:states=300":
    found[model] = cesaro.solve(model).gain[0]
found["diameter"] = cesaro.analyze("riverswim").diameter
for name in cesaro.learners.LEARNERS:
    model = "bandit" if name in ("ucb", "kl-ucb", "thompson", "imed") else "riverswim:n=4"
    found[name] = cesaro.simulate(model, name, 200).regret[-1]
for noise in "beta", "gaussian":
    found[noise] = cesaro.simulate(f"riverswim:noise={noise}", "uniform", 200).regret[-1]
found["bulk"] = cesaro.simulate("riverswim:n=3", "uniform", 10**9, checkpoints=[10**5]).regret[0]
found["compare"] = cesaro.compare("riverswim:n=4", "ucrl2", 200, 2).series[0].regret[1, -1]
found["lq"] = cesaro.simulate("laplacian", "lq-ce", 100).regret[-1]
"""


def test_interpreted_kernels_give_the_compiled_numbers():
    shown = subprocess.check_output(
        [sys.executable, "-c", JOB + "print(json.dumps(found))"],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    compiled = {}
    exec(JOB.replace('"error"', '"default"'), compiled)
    assert json.loads(shown) == pytest.approx(compiled["found"], rel=1e-8)
