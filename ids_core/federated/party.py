"""A party's side of the protocol. Its rows are reduced to HᵀH and HᵀT, and are never sent."""

import hashlib
import operator
from copy import copy, deepcopy
from dataclasses import replace
from functools import reduce
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ids_core.data.flows import NORMAL, Flows
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.solver import solve_ridge
from ids_core.elm.transfer import Sums, TransferELMClassifier, TransferSolver
from ids_core.federated.encryption import Cipher
from ids_core.federated.protocol import Plan, Reply, Request
from ids_core.federated.trees import SharedTreesELM, grows_trees

Model: TypeAlias = ELMClassifier | Pipeline
SAMPLE_ROWS = 50_000


class Party:
    """One organisation: the sums of its rows, its copy of the cloud model, and the secret key.

    `encoder_id` identifies the encoder, so that updates from different encodings are never added.
    """

    def __init__(
        self, name: str, cloud: ELMClassifier, sums: Sums, key: Cipher, encoder_id: str = ""
    ) -> None:
        self.name, self.sums, self.key = name, sums, key
        self.initial, self.cloud = cloud, copy(cloud)
        self.changes: list[float] = []
        self.personal: TransferELMClassifier | None = None
        self._solver: TransferSolver | None = None
        # For each average: the cloud's weights before it, its senders, and the public share.
        self._averages: list[tuple[NDArray, int, float]] = []
        # FLTrELM never changes a cloud model's sums, so these are the public weights in any run.
        self._public_weights = solve_ridge(cloud.gram_, cloud.moments_, cloud.C)
        names = repr((cloud.classes_.tolist(), cloud.activation, encoder_id)).encode()
        layer = b"".join(a.tobytes() for a in (*cloud._layer_arrays(), cloud.moments_))
        self._model_id = hashlib.sha256(names + layer).hexdigest()[:16]

    def answer(self, request: Request) -> Reply:
        """Apply the last round's sum, then return an update or fit the personal model."""
        plan, converged = request.plan, False
        if request.total is not None:
            total = self.key.decrypt(request.total, subject=self._subject(plan, request.completed))
            before = self.cloud.coef_
            if plan.method == "pooled":
                self._pool(total)
            else:
                self._average(total, len(request.total.senders), plan)
            after = self.cloud.coef_
            self.changes.append(float(np.linalg.norm(after - before) / np.linalg.norm(after)))
            converged = self.changes[-1] < plan.tol
        if request.final:
            self.personal = _transfer(self.cloud, self._solver_for(plan))
            return Reply(None, converged)
        subject = self._subject(plan, request.completed + 1)
        update = self.key.encrypt(
            self._update(plan), subject=subject, sender=self.name, max_senders=plan.n_parties
        )
        return Reply(update, converged)

    def models_from(self, fewer: Sums) -> tuple[ELMClassifier, TransferELMClassifier]:
        """The shared and the personal model, had this party brought only the rows in `fewer`.

        Its other rows can then set a threshold, although the federation has learned from them.
        After pooling this is exact. After averaging it is an estimate: the rounds are replayed,
        and the other parties are assumed to pass on a change in the cloud model as this one does.
        """
        assert self._solver is not None, "the run has not finished"
        solver, cloud = TransferSolver(fewer, self._solver.C1, self._solver.C2), copy(self.cloud)
        if cloud.gram_ is not self.initial.gram_:  # it was pooled
            left_out = self.sums - fewer
            cloud._solve(cloud.gram_ - left_out.gram, cloud.moments_ - left_out.moments)
        change = np.zeros_like(cloud.coef_)
        for before, n_senders, share in self._averages:
            sent, unchanged = self._solver.solve(before)[0], solver.solve(before)[0]
            passed_on = solver.solve(before + change)[0] - unchanged
            change = (1 - share) * ((unchanged - sent) / n_senders + passed_on)
        cloud.coef_ = cloud.coef_ + change
        return cloud, _transfer(cloud, solver)

    def _update(self, plan: Plan) -> NDArray:
        if plan.method == "pooled":
            gram = self.sums.gram
            return np.concatenate([gram[np.triu_indices_from(gram)], self.sums.moments.ravel()])
        weights, _ = self._solver_for(plan).solve(self.cloud.coef_)
        return weights.ravel()

    def _solver_for(self, plan: Plan) -> TransferSolver:
        """Return the last round's solver, unless the plan's penalties have changed."""
        if self._solver is None or (self._solver.C1, self._solver.C2) != (plan.C1, plan.C2):
            self._solver = TransferSolver(self.sums, plan.C1, plan.C2)
        return self._solver

    def _average(self, total: NDArray, n_senders: int, plan: Plan) -> None:
        """Set the cloud's weights to the mean of the parties' (eq. 17) and the public model's."""
        share = plan.public_share
        if share is None:  # shared trees come without public rows
            share = 1 / (n_senders + 1) if self._public_weights.any() else 0.0
        mean = total.reshape(self._public_weights.shape) / n_senders
        self._averages.append((self.cloud.coef_, n_senders, share))
        self.cloud.coef_ = (1 - share) * mean + share * self._public_weights

    def _pool(self, total: NDArray) -> None:
        """Add the parties' HᵀH, sent as its upper triangle, and HᵀT to the initial model's."""
        initial, upper = self.initial, np.zeros_like(self.initial.gram_)
        triangle, moments = np.split(total, [-initial.moments_.size])
        upper[np.triu_indices_from(upper)] = triangle
        self.cloud._solve(
            initial.gram_ + upper + np.triu(upper, 1).T,
            initial.moments_ + moments.reshape(initial.moments_.shape),
        )

    def _subject(self, plan: Plan, number: int) -> str:
        return f"{plan.method} round {number} of model {self._model_id}"


def _transfer(cloud: ELMClassifier, solver: TransferSolver) -> TransferELMClassifier:
    personal = TransferELMClassifier(FrozenEstimator(cloud), solver.C1, solver.C2)
    return personal._fit_with(solver, cloud.classes_)


def cloud_elm(model: Model) -> ELMClassifier:
    """Return the fitted ELM of a cloud model, which may have encoding steps before it."""
    elm = model[-1] if isinstance(model, Pipeline) else model
    if not isinstance(elm, ELMClassifier) or not hasattr(elm, "gram_"):
        raise ValueError(
            "The shared model must be an ELMClassifier, or a Pipeline that ends in one, fitted on "
            f"public rows. That fixes every party's encoder and hidden layer. It is {elm!r}."
        )
    return elm


def sum_rows(name: str, model: Model, X: ArrayLike, y: ArrayLike) -> Sums:
    """Return the sums of a party's rows under the cloud model's encoder and hidden layer."""
    elm = cloud_elm(model)
    try:
        rows = model[:-1].transform(X) if isinstance(model, Pipeline) and len(model) > 1 else X
        return Sums.of(elm, rows, y, elm.classes_)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


def with_encoder(model: Model, classifier: ELMClassifier | TransferELMClassifier) -> Model:
    """Return `classifier`, in a pipeline after a copy of `model`'s encoding steps if it has any."""
    if not isinstance(model, Pipeline):
        return classifier
    return Pipeline([*deepcopy(model.steps[:-1]), (model.steps[-1][0], classifier)])


class OwnFlows:
    """Takes labelled flows chunk by chunk, in memory that does not grow with their number.

    `sample` is a random sample of them, in their order. It leaves out those on which the party
    grew its shared trees, because a threshold set on them would be too low.
    """

    sample: Flows

    def __init__(self, name: str, model: Model) -> None:
        self.name, self.model = name, model
        self._has_trees = isinstance(cloud_elm(model), SharedTreesELM)
        # Shared trees weigh a row by the size of its side, normal or attack, which is known only at
        # the end. So the sums of the two sides are kept apart, each times its number of rows.
        self._sides: dict[bool, Sums] = {}
        self._rng, self._lots = np.random.default_rng(0), np.empty(0)
        self.n_normal = self.n_attacks = 0

    def add(self, flows: Flows) -> None:
        y = np.asarray(flows.y)
        for side, sums in self._by_side(flows.X, y).items():
            self._sides[side] = self._sides[side] + sums if side in self._sides else sums
        if self._has_trees:
            flows = flows.take(~grows_trees(y != NORMAL, self.n_normal, self.n_attacks))
        self.n_normal += int((y == NORMAL).sum())
        self.n_attacks += int((y != NORMAL).sum())
        self._add_to_sample(flows)

    def sums(self) -> Sums:
        """What `sum_rows` gives for all the flows together."""
        return self._combine(self._sides)

    def sums_without(self, X: pd.DataFrame, y: NDArray) -> Sums:
        """The sums if these flows, which were added, had not been."""
        fewer = {side: self._sides[side] - sums for side, sums in self._by_side(X, y).items()}
        return self._combine(self._sides | fewer)

    def _add_to_sample(self, flows: Flows) -> None:
        """Draw a lot for each flow, and keep the flows with the lowest lots so far."""
        lots = np.append(self._lots, self._rng.random(len(flows)))
        earlier = [self.sample] if len(self._lots) else []
        X, y = (
            pd.concat([getattr(part, name) for part in (*earlier, flows)], ignore_index=True)
            for name in ("X", "y")
        )
        kept = np.sort(np.argsort(lots)[:SAMPLE_ROWS])
        self.sample = replace(flows, X=X, y=y, attack=y, meta=X[[]]).take(kept)
        self._lots = lots[kept]

    def _by_side(self, X: pd.DataFrame, y: NDArray) -> dict[bool, Sums]:
        if not self._has_trees:
            return {True: sum_rows(self.name, self.model, X, y)}
        return {
            side: sum_rows(self.name, self.model, X[rows], y[rows]).weighted(rows.sum())
            for side, rows in ((True, y == NORMAL), (False, y != NORMAL))
            if rows.any()
        }

    def _combine(self, sides: dict[bool, Sums]) -> Sums:
        if not self._has_trees:
            return sides[True]
        parts = (sums.weighted(1 / max(sums.counts.sum(), 1)) for sums in sides.values())
        return reduce(operator.add, parts)
