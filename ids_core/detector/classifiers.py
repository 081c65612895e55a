"""The classifiers that `Detector` knows by name, and the attack score of any fitted classifier.

Each of `CLASSIFIERS` takes the encoded training rows and a seed, and returns an unfitted one. The
leaf ELM's settings were chosen on the development rows of `studies.suite`. The others were
chosen on rows held out from the training parts of UNSW-NB15, Kyoto, CIC-IDS2017 and NSL-KDD.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from ids_core.data.flows import NORMAL
from ids_core.dnn.classifier import DNNClassifier
from ids_core.elm.base import has_own_probabilities
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.kernel import KELMClassifier
from ids_core.elm.leaf import FEW_ROWS, LeafELMClassifier, import_lightgbm
from ids_core.elm.multikernel import MKELMClassifier
from ids_core.features.encoding import FlowEncoder

N_CENTERS = 2000
MAX_CATEGORIES = 32
MAX_RAMPS = 1600  # over all columns, so that a very wide table stays quick


def default_encoder(model: Any, n_columns: int) -> FlowEncoder:
    """The encoder that suits `model`.

    Ramps help a kernel or a trained network. They saturate random neurons, and trees need none.
    """
    numeric = "ramps" if model in ("kelm", "mkelm", "dnn") else "log"
    n_bins = min(max(MAX_RAMPS // max(n_columns, 1), 2), 16)
    return FlowEncoder(numeric, n_bins=n_bins, max_categories=MAX_CATEGORIES)


def _centers(X: NDArray) -> int | None:
    return N_CENTERS if len(X) > N_CENTERS else None


def leaf_elm(X: NDArray, seed: int | None) -> LeafELMClassifier:
    n_leaves = min(max(round(len(X) ** 0.5 / 3), 4), 31)
    n_trees = 300 if len(X) < FEW_ROWS else 100
    return LeafELMClassifier(n_trees, n_leaves, 3 / n_trees, seed, attack_ratio=0.1)


def kelm(X: NDArray, seed: int | None) -> KELMClassifier:
    # Half the mean squared distance between rows, so that the widths suit any set of columns.
    spread = X[:: len(X) // 10_000 + 1].var(axis=0).sum() or 1.0
    widths = [float(spread * factor) for factor in (0.25, 1, 4)]
    return KELMClassifier(10.0, widths, n_centers=_centers(X), random_state=seed)


def elm(X: NDArray, seed: int | None) -> ELMClassifier:
    return ELMClassifier(min(max(len(X) // 4, 100), N_CENTERS), C=10.0, random_state=seed)


def mkelm(X: NDArray, seed: int | None) -> MKELMClassifier:
    return MKELMClassifier(C=10.0, random_state=seed, search_rows=4000, n_centers=_centers(X))


def dnn(X: NDArray, seed: int | None) -> DNNClassifier:
    batch_size = 512 if len(X) > 10_000 else 64
    return DNNClassifier(
        3, 128, learning_rate=0.002, epochs=60, batch_size=batch_size, random_state=seed, patience=8
    )


def lightgbm(X: NDArray, seed: int | None) -> Any:
    # Without an L2 penalty, a tiny class can make it diverge. One thread makes it repeatable.
    return import_lightgbm().LGBMClassifier(reg_lambda=1.0, n_jobs=1, verbose=-1, random_state=seed)


CLASSIFIERS: dict[str, Callable[[NDArray, int | None], Any]] = {
    "leaf-elm": leaf_elm,
    "kelm": kelm,
    "elm": elm,
    "mkelm": mkelm,
    "dnn": dnn,
    "lightgbm": lightgbm,
}


def score_and_votes(model: Any, X: NDArray) -> tuple[NDArray, pd.DataFrame]:
    """The attack score, from 0 to 1 with ½ for even odds, and a column of votes for each class.

    A vote is the class's probability, or else (1 + f)/2 for a decision function f. For least
    squares on ±1 targets that estimates the probability, though it may fall outside [0, 1].
    An ELM is always scored by f, on which stored thresholds were set.
    """
    score, votes = _score_and_votes(model, X)
    return score, pd.DataFrame(votes, columns=model.classes_)


def odds_and_votes(model: Any, X: NDArray) -> tuple[NDArray, pd.DataFrame]:
    """The odds of an attack, P(attack) / P(normal), and the votes of `score_and_votes`.

    Rank flows by these. A confident model's scores round to 1, and the processor's last bit decides
    which of them do. Its small probabilities of "normal" keep all their digits.
    """
    score, votes = score_and_votes(model, X)
    known = has_own_probabilities(model) and NORMAL in votes
    normal = votes[NORMAL].to_numpy() if known else 1 - score
    return score / np.maximum(normal, np.finfo(float).tiny), votes


def score_and_attack(model: Any, X: NDArray) -> tuple[NDArray, NDArray]:
    """The attack score, and the position in `model.classes_` of the likeliest attack."""
    score, votes = _score_and_votes(model, X)
    return score, np.where(np.asarray(model.classes_) == NORMAL, -np.inf, votes).argmax(axis=1)


def _score_and_votes(model: Any, X: NDArray) -> tuple[NDArray, NDArray]:
    normal = np.asarray(model.classes_) == NORMAL
    if has_own_probabilities(model):
        votes = np.asarray(model.predict_proba(X), dtype=float)
        score = votes[:, ~normal].sum(axis=1).clip(0, 1)
    elif hasattr(model, "decision_function"):
        f = model.decision_function(X)
        f = np.column_stack([-f, f]) if f.ndim == 1 else f
        # This sigmoid has the slope of (1 − f)/2 at 0. Clipping instead would tie extreme scores.
        score, votes = expit(-2 * f[:, normal].ravel()), (1 + f) / 2
    else:
        votes = (model.predict(X)[:, None] == model.classes_).astype(float)
        score = votes[:, ~normal].sum(axis=1)
    return score, votes
