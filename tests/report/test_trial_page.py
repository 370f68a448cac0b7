"""The page on a live trial."""

import re

import numpy as np
import pytest

from cesaro import ModelError, Trial
from cesaro.report.trial_page import write_trial

MARKUP = "<script>$x^{$</script>"


def test_the_page_gives_the_recommendation_and_keeps_labels_as_text(tmp_path):
    path, rng = tmp_path / "farm.trial", np.random.default_rng(0)
    trial = Trial.create(
        path, states=["s"], actions=[MARKUP, "lime"], reward_range=(0, 9), control=MARKUP
    )
    assert "Nothing has been recommended" in write_trial(path).read_text("utf-8")
    for season in range(4):
        if season == 1:
            early = write_trial(trial, margin=0.2).read_text("utf-8")
            assert "The leader so far is <b>lime</b>" in early
            assert "Another kind of season may rank the actions differently" in early
        plan = trial.recommend({"unit": range(30), "cohort": [MARKUP] * 30}, f"{MARKUP}{season}")
        trial.record(plan.assign(reward=rng.normal(3 + 2 * (plan.action == "lime"), 0.3)))
    written = write_trial(trial, margin=0.2)
    page = written.read_text("utf-8")
    assert written == tmp_path / "farm.report.html"
    assert "Choose <b>lime</b>" in page
    assert "The trial can stop" in page
    assert re.search(r"Its advantage over &lt;script.* is \+[12]\.\d+ \(", page)
    assert "in 23% of such trials (season risk 0.23)" in page
    assert (page.count("<img"), page.count("<script")) == (3, 0)
    with pytest.raises(ModelError, match=r"end in \.html"):
        write_trial(trial, path)
