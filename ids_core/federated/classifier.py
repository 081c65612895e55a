"""A simulated federation as a single classifier, so that it can be compared with others."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import check_random_state

from ids_core.elm.base import ScoreClassifier
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.solver import DEFAULT_C1
from ids_core.federated.in_process import fit_fltrelm
from ids_core.federated.protocol import DEFAULT_ROUNDS

N_PARTIES = 3


class FederatedELMClassifier(ScoreClassifier):
    """FLTrELM's cloud model, after a random split of the rows into a public part and three parties.

    It shows how much accuracy federating would cost. Encryption is off, because it changes no
    prediction.

    Parameters
    ----------
    elm : an unfitted ELMClassifier for the cloud model. Its C is also the parties' C2.
    C1, rounds : as in `fit_fltrelm`.
    random_state : seeds the split.
    """

    def __init__(
        self,
        elm: ELMClassifier,
        C1: float = DEFAULT_C1,
        rounds: int = DEFAULT_ROUNDS,
        random_state: int | None = 0,
    ) -> None:
        self.elm = elm
        self.C1 = C1
        self.rounds = rounds
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the cloud model on the public part, then run the rounds."""
        rows, labels = self._check_training(X, y)
        order = check_random_state(self.random_state).permutation(len(rows))
        public, *parties = [(rows[i], labels[i]) for i in np.array_split(order, N_PARTIES + 1)]
        cloud = clone(self.elm).partial_fit(*public, classes=np.arange(len(self.classes_)))
        self.cloud_ = fit_fltrelm(
            cloud, parties, rounds=self.rounds, encrypted=False, C1=self.C1, C2=cloud.C
        ).cloud
        return self

    def _scores(self, X: NDArray) -> NDArray:
        return self.cloud_._scores(X)
