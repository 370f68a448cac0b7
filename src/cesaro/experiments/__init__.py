"""Many runs: planning them, running them on all cores or on a cluster, and storing them."""

from cesaro.experiments.compare import compare
from cesaro.experiments.experiment_file import run
from cesaro.experiments.results.results import Results

__all__ = ["Results", "compare", "run"]
