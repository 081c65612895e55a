"""An attack score for each flow, and a vote for each class, from any fitted classifier."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from ids_core.data.flows import NORMAL
from ids_core.elm.base import has_own_probabilities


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
