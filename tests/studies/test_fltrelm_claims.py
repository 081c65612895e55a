from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("IPython")

from ids_core.lab.tables import read_result
from studies.claims import fltrelm
from studies.claims.rules import DIFFERS, INCONCLUSIVE, REPRODUCED
from studies.fltrelm import DESCRIBED, VARIANT

RESULTS = Path(__file__).parents[2] / "data" / "results"
MOST_ACCURATE = "FLTrELM is more accurate than an SVM, a plain ELM and TrAdaBoost"
PROBE = "Its “accuracy” (precision) on probe is above 96%, by cross-validation"


def claims(change):
    """Each claim by its words, after passing every stored table through `change`."""

    def read(name):
        return change(name, read_result(RESULTS / f"{name}.csv")[0])

    return {claim.says: claim for claim in fltrelm.claims(read, read)}


def test_our_variants_results_are_shown_but_decide_nothing():
    def spoil(_, table):
        ours = table.filter(["method", "variant"]).eq(VARIANT).any(axis=1)
        ours |= table.filter(["method"]).eq("transfer, our variant").any(axis=1)
        for column in table.filter(regex="accuracy|detection_rate|^tp$|equal_predictions"):
            table.loc[ours, column] = 0
        return table

    before, after = claims(lambda _, table: table), claims(spoil)
    assert [c.verdict for c in before.values()] == [c.verdict for c in after.values()]
    main = [says for says, claim in before.items() if claim.main]
    assert len(main) == 4
    assert all(before[says].finding.measured != after[says].finding.measured for says in main)


@pytest.mark.parametrize(
    ("better", "verdict"),
    [([], REPRODUCED), (["SVM"], INCONCLUSIVE), (["SVM", "SVM, local only"], DIFFERS)],
)
def test_a_verdict_on_the_lead_must_hold_with_and_without_public_rows(better, verdict):
    def rank(name, table):
        if name == "fltrelm_overall":
            level = 0.7 + 0.1 * (table.method == DESCRIBED) + 0.2 * table.method.isin(better)
            table["accuracy"] = level + np.random.default_rng(0).normal(0, 0.001, len(table))
        return table

    assert claims(rank)[MOST_ACCURATE].verdict == verdict


def test_one_loss_among_many_comparisons_must_pass_the_correction():
    # Its t is −3, which is significant alone (p = 0.015) but not among 30.
    loss = np.tile([0.0, -2.0], 5)
    index = pd.MultiIndex.from_product([range(30), range(10)], names=["case", "repeat"])
    leads = pd.DataFrame({"rival": np.concatenate([loss, *[-loss] * 29])}, index)
    assert fltrelm._count_leads(leads) == (29, 0, 30)
    assert fltrelm._count_leads(leads.iloc[:10]) == (0, 1, 1)


@pytest.mark.parametrize(
    ("tp", "fp", "verdict"),
    [(980, 20, REPRODUCED), (98, 2, INCONCLUSIVE), (94, 6, INCONCLUSIVE), (940, 60, DIFFERS)],
)
def test_a_bound_needs_enough_rows_to_be_met_or_missed(tp, fp, verdict):
    def recount(name, table):
        return table.assign(tp=tp, fp=fp) if name == "fltrelm_classes" else table

    assert claims(recount)[PROBE].verdict == verdict
