from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from ids_core.lab.tables import read_result
from studies.claims import dnn, fltrelm, mkelm
from studies.claims.rules import (
    DIFFERS,
    INCONCLUSIVE,
    INCONSISTENT,
    MISPRINT,
    NOT_REPRODUCED,
    REPRODUCED,
    Claim,
    beats,
    holds,
    matches,
    reaches,
)

DATA = Path(__file__).parents[2] / "data"


@cache
def stored(folder, name):
    return read_result(DATA / folder / f"{name}.csv")[0]


def verdicts(paper, **changes):
    """Each claim's verdict, after passing the named tables through their functions."""

    def reader(folder):
        return lambda name: changes.get(name, lambda table: table)(stored(folder, name).copy())

    return {c.says: c.verdict for c in paper.claims(reader("results"), reader("published"))}


@pytest.mark.parametrize(
    ("ours", "score", "verdict"),
    [
        ([0.896, 0.896], "accuracy", REPRODUCED),
        ([0.894, 0.894], "accuracy", NOT_REPRODUCED),
        ([0.88, 0.89], "accuracy", NOT_REPRODUCED),
        ([0.875, 0.895], "accuracy", REPRODUCED),
        ([0.99], "accuracy", REPRODUCED),
        ([0.99], "false_positive_rate", NOT_REPRODUCED),
        ([0.5], "false_positive_rate", REPRODUCED),
    ],
)
def test_a_figure_is_reached_within_half_a_point_or_two_deviations(ours, score, verdict):
    assert reaches(pd.DataFrame({score: ours}), {score: 0.9}).verdict == verdict


def test_any_score_that_falls_short_fails_the_row_and_is_shown():
    runs = pd.DataFrame({"accuracy": [0.9], "f1": [0.5], "recall": [0.9]})
    finding = reaches(runs, dict.fromkeys(runs, 0.9))
    assert finding[:2] == ("accuracy 90.00; F1 50.00 (paper 90.00)", NOT_REPRODUCED)


@pytest.mark.parametrize("shift", [0.01, 0.019, 0.02, 0.05])
def test_a_lead_is_a_t_test(shift):
    lead = pd.Series([-0.02, -0.01, 0, 0.01, 0.02]) + shift
    assert (beats({"a": lead}).verdict == REPRODUCED) == (ttest_1samp(lead, 0).pvalue < 0.05)
    against = NOT_REPRODUCED if ttest_1samp(lead, 0).pvalue < 0.05 else INCONCLUSIVE
    assert beats({"a": lead + 1, "b": -lead}).verdict == against


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ([-0.004], REPRODUCED),
        ([-0.002, -0.010], INCONCLUSIVE),
        ([-0.0100, -0.0101, -0.0102], NOT_REPRODUCED),
    ],
)
def test_parity_fails_only_on_evidence(differences, verdict):
    assert matches({"a": pd.Series(differences)}).verdict == verdict


def test_evidence_that_rests_on_a_guess_is_counted_apart():
    failed, unsure = holds(False, "95"), beats({"a": pd.Series([-1, 2])})
    assert Claim("§1", "99", failed, 13, settings="the epochs").verdict == NOT_REPRODUCED
    assert Claim("§1", "99", failed, 13, guess="the period").verdict == DIFFERS
    assert Claim("§1", "99", unsure, 13, guess="the period").verdict == INCONCLUSIVE


def test_one_run_shows_no_lead_and_none_is_an_error():
    assert beats({"a": pd.Series([0.5])}).verdict == INCONCLUSIVE
    with pytest.raises(ValueError, match="No stored result gives f1"):
        beats({"a": pd.Series([np.nan], name="f1")})


def test_the_committed_table_follows_from_the_committed_results():
    found = [verdict for paper in (mkelm, fltrelm, dnn) for verdict in verdicts(paper).values()]
    assert found == stored("results", "claims")["verdict"].tolist()


@pytest.mark.parametrize(
    ("paper", "table", "method", "says"),
    [
        (mkelm, "mkelm_tables", mkelm.PROPOSED, "Four Gaussian kernels classify better than one"),
        (
            fltrelm,
            "fltrelm_labels",
            fltrelm.DESCRIBED,
            "FLTrELM helps an organisation that has few labelled flows",
        ),
        (
            dnn,
            "dnn_winners",
            "GP",
            "The Bayesian search beats random search on KDDTest+ in accuracy, precision, "
            "recall and F1",
        ),
    ],
)
@pytest.mark.parametrize(
    ("shift", "verdict"), [(0.2, [REPRODUCED]), (-0.2, [NOT_REPRODUCED, DIFFERS])]
)
def test_other_results_give_other_verdicts(paper, table, method, says, shift, verdict):
    def move(rows):
        scores = rows.columns.intersection(["accuracy", "precision", "detection_rate", "f1"])
        rows.loc[rows["method"] == method, scores] += shift
        return rows

    assert verdicts(paper, **{table: move})[says] in verdict


def test_the_dnn_papers_two_tables_agree_once_the_part_has_fewer_errors():
    says = "Tables 4 and 5 score the same networks on consistently encoded rows"
    fewer = {5334: 3000, 5740: 5000}
    assert verdicts(dnn)[says] == INCONSISTENT
    assert verdicts(dnn, dnn_table_checks=lambda rows: rows.replace(fewer))[says] == REPRODUCED


def test_mending_a_papers_table_clears_its_misprint():
    says = "F1 is the harmonic mean of the printed precision and recall"
    assert verdicts(dnn)[says] == MISPRINT
    assert verdicts(dnn, dnn_scores=lambda rows: rows.replace(80.43, 80.53))[says] == REPRODUCED
