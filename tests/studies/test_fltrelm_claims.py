from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("IPython")

from ids_core.lab.tables import read_result
from studies.claims import fltrelm
from studies.claims.rules import INCONCLUSIVE, NOT_REPRODUCED, REPRODUCED
from studies.fltrelm import DESCRIBED, ON_ELMS, ON_TREES

DATA = Path(__file__).parents[2] / "data"
METHODS = [DESCRIBED, *fltrelm.BASELINES]


@cache
def stored(folder, name):
    return read_result(DATA / folder / f"{name}.csv")[0]


def grid(**axes):
    return pd.DataFrame(product(*axes.values()), columns=list(axes))


def ten_folds(classes=("normal",)):
    return grid(dataset=fltrelm.KDD, method=METHODS, **{"class": classes}, repeat=range(10))


@pytest.mark.parametrize(
    ("better", "verdict"),
    [
        ([], REPRODUCED),
        ([ON_TREES], INCONCLUSIVE),
        ([ON_TREES, ON_ELMS], NOT_REPRODUCED),
        (["SVM, local only"], NOT_REPRODUCED),
    ],
)
def test_a_verdict_on_the_lead_must_hold_with_either_base_learner(better, verdict):
    folds = ten_folds()
    level = 70 + 10 * (folds.method == DESCRIBED) + 20 * folds.method.isin(better)
    level += np.random.default_rng(0).normal(0, 0.1, len(folds))
    assert fltrelm.most_accurate(folds.assign(tp=level, fn=100 - level)).verdict == verdict
    official = folds.assign(new_type_detection_rate=level / 100)
    assert fltrelm.detects_new(official).verdict == verdict


@pytest.mark.parametrize(
    ("lead", "on_folds", "on_seeds"),
    [
        (1, INCONCLUSIVE, REPRODUCED),  # t = 3, or 2.06 once the folds' overlap is allowed for
        (2, REPRODUCED, REPRODUCED),
        (-1, INCONCLUSIVE, INCONCLUSIVE),  # t = −3 is significant alone, but not among eight
        (-2, NOT_REPRODUCED, NOT_REPRODUCED),
    ],
)
def test_a_lead_allows_for_overlap_and_a_loss_for_the_number_of_tests(lead, on_folds, on_seeds):
    folds = ten_folds()
    level = 50 + (folds.method == DESCRIBED) * (lead + (-1) ** folds.repeat)
    assert fltrelm.most_accurate(folds.assign(tp=level, fn=100 - level)).verdict == on_folds
    assert fltrelm.detects_new(folds.assign(new_type_detection_rate=level)).verdict == on_seeds


@pytest.mark.parametrize(
    ("tp", "fp", "verdict"),
    [
        (100, [1, 2], REPRODUCED),
        (100, [0, 7], INCONCLUSIVE),
        (100, [7, 8], NOT_REPRODUCED),
        (0, [0, 0], NOT_REPRODUCED),
    ],
)
def test_a_bound_is_met_or_missed_only_beyond_the_folds_spread(tp, fp, verdict):
    folds = ten_folds().assign(tp=tp, fp=lambda rows: np.take(fp, rows.repeat % 2))
    assert fltrelm.precise_enough(folds, pd.Series({"normal": 0.96})).verdict == verdict


def test_the_folds_average_to_the_rate_of_all_counts_though_some_count_nothing():
    folds = ten_folds().assign(tp=lambda f: f.repeat // 4, fp=lambda f: f.repeat // 9)
    assert fltrelm.by_fold(folds, "tp", "fp").mean().tolist() == pytest.approx([8 / 9] * 5)


@pytest.mark.parametrize(("lost_at", "verdict"), [(None, REPRODUCED), (500, NOT_REPRODUCED)])
def test_few_labels_is_judged_at_every_number_of_labels(lost_at, verdict):
    runs = grid(labels=[25, 500], seed=range(3), method=[DESCRIBED, "local only", "cloud only"])
    lead = (runs.method == DESCRIBED) * np.where(runs.labels == lost_at, -0.1, 0.1)
    assert fltrelm.helps_few(runs.assign(accuracy=0.8 + lead)).verdict == verdict


@pytest.mark.parametrize(("slope", "verdict"), [(0, NOT_REPRODUCED), (0.002, REPRODUCED)])
def test_a_curve_that_is_flat_after_the_first_round_shows_no_gain_from_rounds(slope, verdict):
    def read(name):
        table = stored("results", name)
        if name != "fltrelm_rounds":
            return table
        level = 0.7 + 0.2 * (table["round"] > 0) + slope * table["round"]
        return table.assign(local_accuracy=level, public_accuracy=level)

    claims = fltrelm.claims(read, lambda name: stored("published", name))
    assert next(c for c in claims if c.where == "§3.3.2").finding.verdict == verdict


def test_the_sensitivity_table_starts_from_the_main_verdicts():
    claims = fltrelm.claims(lambda n: stored("results", n), lambda n: stored("published", n))
    main = [claim.finding.verdict for claim in claims if claim.main]
    first = stored("results", "fltrelm_sensitivity").query("guess == 'none'")
    assert first["verdict"].tolist() == main[:4]
