"""The `cloud` command, which trains the cloud model on a file of public flows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline

from ids_core.detector.model_file import save_model
from ids_core.elm.basic import ELMClassifier
from ids_core.features.encoding import FlowEncoder
from ids_core.federated.deploy.files import CLOUD_MODEL, training_flows
from ids_core.io.read import read_flows


def make_cloud(
    folder: Path, data: Path, *, n_hidden: int, classes: Sequence[str] = (), **reading: Any
) -> None:
    """Train and save the model that fixes every party's encoder, hidden layer and classes.

    The classes are those of the file and those in `classes`. `reading` goes to `read_flows`.
    """
    [(X, y)] = training_flows([read_flows(data, **reading)], data, print)
    encoder, elm = FlowEncoder(numeric="log"), ELMClassifier(n_hidden, random_state=0)
    names = sorted({*y, *map(str.lower, classes)})  # the reader gives lower case
    elm.partial_fit(encoder.fit_transform(X), y, classes=names)
    save_model(make_pipeline(encoder, elm), folder / CLOUD_MODEL, keep_sums=True)
