from functools import cache
from pathlib import Path

import pytest

from ids_core.lab.tables import read_result
from studies.claims import dnn, fltrelm, mkelm
from studies.claims.rules import INCONSISTENT, NO_VERDICT, NOT_REPRODUCED, REPRODUCED

DATA = Path(__file__).parents[2] / "data"


@cache
def stored(folder, name):
    return read_result(DATA / folder / f"{name}.csv")[0]


def verdicts(paper, **changes):
    """Each claim's verdict, after passing the named tables through their functions."""

    def reader(folder):
        return lambda name: changes.get(name, lambda table: table)(stored(folder, name).copy())

    return {c.says: c.finding.verdict for c in paper.claims(reader("results"), reader("published"))}


def test_the_committed_table_follows_from_the_committed_results():
    found = [verdict for paper in (mkelm, fltrelm, dnn) for verdict in verdicts(paper).values()]
    assert found == stored("results", "claims")["verdict"].fillna(NO_VERDICT).tolist()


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
        (dnn, "dnn_winners", "GP", dnn.MAIN["ahead"]),
        (dnn, "dnn_winners", "GP", dnn.MAIN["other scores"]),
    ],
)
@pytest.mark.parametrize(("shift", "verdict"), [(0.2, [REPRODUCED]), (-0.2, [NOT_REPRODUCED])])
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
    assert verdicts(dnn, dnn_table_checks=lambda rows: rows.replace(fewer))[says] == NO_VERDICT


def test_mending_a_papers_table_clears_its_misprint():
    says = "F1 is the harmonic mean of the printed precision and recall"
    assert verdicts(dnn)[says] == INCONSISTENT
    assert verdicts(dnn, dnn_scores=lambda rows: rows.replace(80.43, 80.53))[says] == NO_VERDICT
