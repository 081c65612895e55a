"""Federated training with every party in this process. The messages are those of a real run."""

from collections.abc import Iterable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import unique_labels

from ids_core.elm.basic import ELMClassifier
from ids_core.elm.leaf import LeafELMClassifier
from ids_core.elm.solver import DEFAULT_C1, DEFAULT_C2
from ids_core.elm.transfer import Sums
from ids_core.federated.encryption import Key, NoCipher
from ids_core.federated.party import Model, Party, cloud_elm, sum_rows, with_encoder
from ids_core.federated.protocol import DEFAULT_ROUNDS, DEFAULT_TOL, Plan, Round, coordinate
from ids_core.federated.trees import N_LEAVES, N_TREES, grow_own_trees, merge_trees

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
    """The rounds of the FLTrELM paper's section 3.2, with our reconstruction of its equations.

    In each round every party trains by transfer from the cloud model, the weights are summed under
    encryption, and their average becomes the cloud model. A last transfer gives the personal
    models. For new rows or new organisations, call this again with the resulting cloud model.
    The paper's Algorithm 1 transfers only at the end: docs/fltrelm.md shows that call.

    Parameters
    ----------
    cloud : an ELMClassifier fitted on public rows, a Pipeline that ends in one, or the result of
        `share_trees`. It is copied.
    parties : (X, y) for each organisation. A party may lack classes, but may not add any.
    rounds : the most rounds to run.
    encrypted : False sends the same messages in the clear, and does not need TenSEAL.
    C1, C2 : as in TransferELMClassifier.
    tol : the relative change in the cloud's weights that counts as convergence; 0 runs all rounds.
    public_share : the public model's weight in each average. By default it counts as one more
        party, if there are public rows. 0 is the paper's plain average, which forgets them.
    """
    data = check_parties(parties)
    plan = Plan("fltrelm", len(data), C1, C2, rounds, tol, public_share)
    members, records = run_plan(plan, cloud_elm(cloud), _sums(cloud, data), encrypted)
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
    model, data = estimator, check_parties(parties)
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
    members, _ = run_plan(plan, initial, _sums(model, data), encrypted)
    return with_encoder(model, members[0].cloud)


def share_trees(
    parties: Iterable[Labelled],
    *,
    n_trees: int = N_TREES,
    n_leaves: int = N_LEAVES,
    random_state: int | None = 0,
) -> Pipeline:
    """A cloud model that needs no public data. Its neurons are the leaves of each party's trees.

    It has learned no rows yet: give it to `fit_pooled`, `fit_fltrelm` or `fit_detectors`. There,
    each party's normal flows weigh the same in all, and so do its attacks. **The trees are not
    secret among the parties**: docs/federation.md says what they reveal.

    Parameters
    ----------
    parties : (X, y) for each organisation, with the same columns and a class named "normal". One
        that lacks normal flows or attacks grows no trees.
    n_trees, n_leaves : the number of trees from each party, and the most leaves in each.
    random_state : seeds the columns that each split may choose from.
    """
    return merge_trees(
        {
            f"party {number}": grow_own_trees(X, y, n_trees, n_leaves, random_state)
            for number, (X, y) in enumerate(check_parties(parties), 1)
        }
    )


def _sums(model: Model, data: list[Labelled]) -> list[Sums]:
    return [sum_rows(f"party {number}", model, X, y) for number, (X, y) in enumerate(data, 1)]


def run_plan(
    plan: Plan, initial: ELMClassifier, sums: list[Sums], encrypted: bool
) -> tuple[list[Party], list[Round]]:
    """Run a federation of parties that have these sums, and return them and the rounds."""
    key = Key.generate() if encrypted else NoCipher()
    members = [Party(f"party {number}", initial, own, key) for number, own in enumerate(sums, 1)]
    records = coordinate(plan, key.public(), lambda request: (m.answer(request) for m in members))
    return members, records


def check_parties(parties: Iterable[Labelled]) -> list[Labelled]:
    data = list(parties)
    if not data or not all(isinstance(party, tuple | list) and len(party) == 2 for party in data):
        raise ValueError("parties must be a list of (X, y) pairs, one for each organisation.")
    for number, (_, y) in enumerate(data, 1):
        if y is None or len(y) == 0:
            raise ValueError(f"party {number} has no labelled rows. Leave it out.")
    return data
