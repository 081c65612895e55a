"""The protocol with every party in this process: the same messages, without a network."""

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
    """What `fit_fltrelm` gives.

    Attributes
    ----------
    cloud : the shared model after the last round.
    personal : a TransferELMClassifier for each party, behind the cloud model's encoder if any.
    history : a row for each round: `round`, `change` (in the cloud's weights, relative to their
        size) and `bytes_per_party` (sent).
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
    models. For new rows or new organisations, call this again with the cloud model that it gave.

    Parameters
    ----------
    cloud : an ELMClassifier fitted on public rows, or a Pipeline that ends in one. Not changed.
    parties : (X, y) for each organisation. It may lack classes, but not add to the cloud's.
    rounds : the most rounds to run.
    encrypted : False sends the same messages in the clear, and does not need TenSEAL.
    C1, C2 : as in TransferELMClassifier.
    tol : the relative change in the cloud's weights that counts as convergence; 0 runs all rounds.
    public_share : the public model's weight in each average. By default it counts as one more
        party. 0 is the paper's plain average, which gradually forgets the public rows.
    """
    data = _listed(parties)
    cloud = cloud.estimator if isinstance(cloud, FrozenEstimator) else cloud
    plan = Plan("fltrelm", len(data), C1, C2, rounds, tol, public_share)
    members, record = _run(plan, cloud, cloud_elm(cloud), data, encrypted)
    history = pd.DataFrame(
        {
            "round": [this.number for this in record],
            "change": members[0].changes,
            "bytes_per_party": [this.n_bytes // len(this.senders) for this in record],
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
    data = _listed(parties)
    model = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
    plan = Plan("pooled", len(data))
    random_layer = isinstance(model, ELMClassifier) and not isinstance(model, LeafELMClassifier)
    if random_layer and not hasattr(model, "coef_") and not warm_start:
        # One row draws the hidden layer, and its sums are dropped below.
        (X, y), classes = data[0], unique_labels(*(labels for _, labels in data))
        model = clone(model).partial_fit(X[:1], y[:1], classes=classes)
    start = copy(cloud_elm(model))
    if not warm_start:
        start.gram_, start.moments_ = np.zeros_like(start.gram_), np.zeros_like(start.moments_)
    members, _ = _run(plan, model, start, data, encrypted)
    return with_encoder(model, members[0].cloud)


def _run(
    plan: Plan, model: Model, start: ELMClassifier, data: list[Labelled], encrypted: bool
) -> tuple[list[Party], list[Round]]:
    key: Cipher = NoCipher()
    if encrypted:
        from ids_core.federated.encryption import Key  # TenSEAL is an extra

        key = Key.generate()
    members = [
        Party(name := f"party {number}", start, sum_rows(name, model, X, y), key)
        for number, (X, y) in enumerate(data, 1)
    ]
    record = coordinate(plan, key.public(), lambda request: (m.answer(request) for m in members))
    return members, record


def _listed(parties: Iterable[Labelled]) -> list[Labelled]:
    data = list(parties)
    if not data or not all(isinstance(party, tuple | list) and len(party) == 2 for party in data):
        raise ValueError("parties must be a list of (X, y) pairs, one for each organisation.")
    for number, (_, y) in enumerate(data, 1):
        if y is None or len(y) == 0:
            raise ValueError(f"party {number} has no labelled rows. Leave it out.")
    return data
