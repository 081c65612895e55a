"""Federated training with every party in this process. The messages are those of a real run."""

from collections.abc import Iterable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.multiclass import unique_labels

from ids_core.elm.basic import ELMClassifier
from ids_core.elm.leaf import LeafELMClassifier
from ids_core.elm.penalties import DEFAULT_C1, DEFAULT_C2
from ids_core.federated.messages import Cipher, NoCipher
from ids_core.federated.party import Model, Party, cloud_elm, sum_rows, with_encoder
from ids_core.federated.protocol import DEFAULT_ROUNDS, DEFAULT_TOL, Plan, Round, coordinate

Labelled = tuple[Any, Any]  # (X, y)


class Federation(NamedTuple):
    """The models that `fit_fltrelm` trained, and the history of its rounds.

    Attributes
    ----------
    cloud : the shared model after the last round.
    personal : a TransferELMClassifier for each party, after the cloud model's encoder if any.
    history : a row for each round: `round`, the relative `change` in the cloud's weights, and the
        `bytes_per_party` that were sent.
    """

    cloud: Model
    personal: list[Any]
    history: pd.DataFrame


def fit_fltrelm(
    cloud: Model,
    parties: Iterable[Labelled],
    *,
    rounds: int = DEFAULT_ROUNDS,
    encrypted: bool = True,
    C1: float = DEFAULT_C1,
    C2: float = DEFAULT_C2,
    tol: float = DEFAULT_TOL,
    public_share: float | None = None,
) -> Federation:
    """Algorithm 1 of the FLTrELM paper, with our reconstruction of its equations.

    In each round every party trains by transfer from the cloud model, the weights are summed under
    encryption, and their average becomes the cloud model. A last transfer gives the personal
    models. For new rows or new organisations, call this again with the resulting cloud model.

    Parameters
    ----------
    cloud : an ELMClassifier fitted on public rows, or a Pipeline that ends in one. It is copied.
    parties : (X, y) for each organisation. A party may lack classes, but may not add any.
    rounds : the most rounds to run.
    encrypted : False sends the same messages in the clear, and does not need TenSEAL.
    C1, C2 : as in TransferELMClassifier.
    tol : the relative change in the cloud's weights that counts as convergence; 0 runs all rounds.
    public_share : the public model's weight in each average. By default it counts as one more
        party. 0 is the paper's plain average, which gradually forgets the public rows.
    """
    cloud, data = _unfrozen(cloud), _check_parties(parties)
    plan = Plan("fltrelm", len(data), C1, C2, rounds, tol, public_share)
    members, records = _run(plan, cloud, cloud_elm(cloud), data, encrypted)
    history = pd.DataFrame(
        {
            "round": [record.number for record in records],
            "change": members[0].changes,
            "bytes_per_party": [record.n_bytes // len(record.senders) for record in records],
        }
    )
    personal = [with_encoder(cloud, member.personal) for member in members if member.personal]
    return Federation(with_encoder(cloud, copy(members[0].cloud)), personal, history)


def fit_pooled(
    estimator: Model,
    parties: Iterable[Labelled],
    *,
    encrypted: bool = True,
    warm_start: bool = False,
) -> Model:
    """The ELM of all the parties' rows together, from one encrypted sum of their HᵀH and HᵀT.

    Parameters
    ----------
    estimator : an ELMClassifier, left unchanged. If it is fitted, its hidden layer and classes
        are kept. A leaf ELM, or a Pipeline that ends in an ELM, must be fitted, so that all
        parties use the same trees and encoding.
    parties : (X, y) for each organisation.
    encrypted : False sends the same messages in the clear, and does not need TenSEAL.
    warm_start : also pool the (public) rows that `estimator` was fitted on.
    """
    model, data = _unfrozen(estimator), _check_parties(parties)
    plan = Plan("pooled", len(data))
    random_layer = isinstance(model, ELMClassifier) and not isinstance(model, LeafELMClassifier)
    if random_layer and not hasattr(model, "coef_") and not warm_start:
        # Fitting one row draws the hidden layer. That row's sums are cleared below.
        (X, y), classes = data[0], unique_labels(*(labels for _, labels in data))
        model = clone(model).partial_fit(X[:1], y[:1], classes=classes)
    initial = copy(cloud_elm(model))
    if not warm_start:
        initial.gram_ = np.zeros_like(initial.gram_)
        initial.moments_ = np.zeros_like(initial.moments_)
    members, _ = _run(plan, model, initial, data, encrypted)
    return with_encoder(model, members[0].cloud)


def _run(
    plan: Plan, model: Model, initial: ELMClassifier, data: list[Labelled], encrypted: bool
) -> tuple[list[Party], list[Round]]:
    key: Cipher = NoCipher()
    if encrypted:
        from ids_core.federated.encryption import Key  # TenSEAL is an extra

        key = Key.generate()
    members = [
        Party(name := f"party {number}", initial, sum_rows(name, model, X, y), key)
        for number, (X, y) in enumerate(data, 1)
    ]
    records = coordinate(plan, key.public(), lambda request: (m.answer(request) for m in members))
    return members, records


def _unfrozen(model: Model | FrozenEstimator) -> Model:
    return model.estimator if isinstance(model, FrozenEstimator) else model


def _check_parties(parties: Iterable[Labelled]) -> list[Labelled]:
    data = list(parties)
    if not data or not all(isinstance(party, tuple | list) and len(party) == 2 for party in data):
        raise ValueError("parties must be a list of (X, y) pairs, one for each organisation.")
    for number, (_, y) in enumerate(data, 1):
        if y is None or len(y) == 0:
            raise ValueError(f"party {number} has no labelled rows. Leave it out.")
    return data
