"""How well the ELMs' `predict_proba` is calibrated, on sets that had no part in choosing it.

Run: python benchmarks/elm_calibration.py. Each model learns from 3,000 random flows and is scored
on 5,000 others. The error is the mean gap, in points, between the likeliest class's probability and
how often that class is right, over ten bins.
"""

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression

from ids_core import ELMClassifier, FlowEncoder, KELMClassifier, LeafELMClassifier, load_dataset

SETS = [("unsw-nb15", "test"), ("cic-ids2017", "sample"), ("netflow", "ton-iot")]
MODELS = {
    "ELM": ELMClassifier(random_state=0),
    "KELM": KELMClassifier(),
    "leaf ELM": LeafELMClassifier(random_state=0),
    "ELM, isotonic": CalibratedClassifierCV(ELMClassifier(random_state=0), method="isotonic", cv=3),
    "logistic regression": LogisticRegression(solver="newton-cholesky"),
}

errors: dict[str, dict[str, float]] = {}
for name, split in SETS:
    flows = load_dataset(name, split)
    flows = flows.take(flows.y.map(flows.y.value_counts(normalize=True)) > 0.005)  # to fill folds
    flows = flows.take(np.random.default_rng(0).permutation(len(flows))[:8000])
    X, y = FlowEncoder("log").fit(flows.X[:3000]).transform(flows.X), np.asarray(flows.y, str)
    for method, model in MODELS.items():
        P = model.fit(X[:3000], y[:3000]).predict_proba(X[3000:])
        sure, right = P.max(axis=1), model.classes_[P.argmax(axis=1)] == y[3000:]
        gaps = np.bincount(np.minimum(10 * sure, 9).astype(int), sure - right)
        errors.setdefault(f"{name} {split}", {})[method] = 100 * np.abs(gaps).sum() / len(P)
print(pd.DataFrame(errors).round(1))
