"""Notebook 26 defines its own methods, since it may not import them from `studies`."""

import ast
from pathlib import Path

import nbformat
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from ids_core import ELMClassifier
from studies.tradaboost import TrAdaBoostClassifier

NOTEBOOK = Path(__file__).parents[2] / "notebooks/26_fltrelm_your_data.ipynb"
X, y = make_classification(500, n_classes=3, n_informative=5, flip_y=0.1, random_state=0)
PUBLIC, *PARTIES = [(X[k:400:4], y[k:400:4]) for k in range(4)]


@pytest.fixture(scope="module")
def defined():
    """The notebook's imports, functions and classes, without its experiment."""
    cells = [cell.source for cell in nbformat.read(NOTEBOOK, 4).cells if cell.cell_type == "code"]
    kinds = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
    statements = [node for node in ast.parse("\n".join(cells)).body if isinstance(node, kinds)]
    exec(ast.unparse(ast.Module(statements, [])), names := {})
    return names


def test_algorithm_1_averages_plain_elms_and_transfers_nothing_before_step_5(defined):
    cloud = ELMClassifier(20, random_state=0).fit(*PUBLIC)
    alone = [ELMClassifier(20, random_state=0).fit(*own).coef_ for own in PARTIES]
    shared = defined["average"](cloud, PARTIES, encrypted=True)
    np.testing.assert_allclose(shared.coef_, np.mean(alone, axis=0), atol=1e-5)


@pytest.mark.parametrize(
    "learner",
    [DecisionTreeClassifier(max_depth=5, random_state=0), ELMClassifier(20, random_state=0)],
)
def test_its_tradaboost_is_that_of_the_benchmarks(defined, learner):
    rows = defined["stack"](PUBLIC, PARTIES[0])
    expected = TrAdaBoostClassifier(learner).fit(*rows, np.arange(200) >= 100).predict(X[400:])
    found = defined["TrAdaBoost"](learner, PUBLIC, PARTIES[0]).predict(X[400:])
    np.testing.assert_array_equal(found, expected)
