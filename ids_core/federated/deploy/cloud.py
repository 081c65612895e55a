"""Step 1 of the protocol: the cloud model, from a file of public flows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline

from ids_core.detector.model_file import save_model
from ids_core.elm.basic import ELMClassifier
from ids_core.features.encoding import FlowEncoder
from ids_core.federated.deploy.credentials import CLOUD_MODEL
from ids_core.io.read import read_flows


def make_cloud(
    folder: Path, data: Path, *, n_hidden: int, classes: Sequence[str] = (), **reading: Any
) -> None:
    """Fix the encoder, the hidden layer and the classes, which are the file's and `classes`."""
    read = read_flows(data, **reading)
    flows = read.determined(warn=False)
    if flows.y is None:
        raise ValueError(f"{data} has no labels. Name their column with --label.")
    if not len(flows):
        raise ValueError(f"Every flow of {data} is undetermined: there is nothing to train on.")
    if n_undetermined := len(read) - len(flows):
        print(f"left out {n_undetermined:,} undetermined flows (neither normal nor attack)")
    encoder, elm = FlowEncoder(numeric="log"), ELMClassifier(n_hidden, random_state=0)
    names = sorted({*flows.y, *map(str.lower, classes)})  # the reader gives lower case
    elm.partial_fit(encoder.fit_transform(flows.X), flows.y, classes=names)
    save_model(make_pipeline(encoder, elm), folder / CLOUD_MODEL, keep_sums=True)
