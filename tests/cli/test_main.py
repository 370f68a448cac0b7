import os
import subprocess
import sys

import cesaro


def test_output_keeps_every_label_whatever_the_systems_encoding(tmp_path):
    cesaro.save(cesaro.lq.laplacian().replace(name="δ 雨"), path := tmp_path / "plant.json")
    shown = subprocess.check_output(
        [sys.executable, "-m", "cesaro", "analyze", path],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert shown.decode().startswith("δ 雨: linear-quadratic")
