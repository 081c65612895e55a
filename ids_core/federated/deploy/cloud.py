"""The commands that make the cloud model: `cloud` from public flows, or `trees` and `merge`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from ids_core.detector.model_file import load_model, save_model
from ids_core.elm.basic import ELMClassifier
from ids_core.features.encoding import FlowEncoder
from ids_core.federated.deploy.files import CLOUD_MODEL, OWN_TREES, keep_earlier, training_flows
from ids_core.federated.trees import N_LEAVES, SharedTreesELM, grow_own_trees, merge_trees
from ids_core.io.read import read_flows


def make_cloud(
    folder: Path, data: Path, *, n_hidden: int, classes: Sequence[str] = (), **reading: Any
) -> None:
    """Train and save the model that fixes every party's encoder, hidden layer and classes.

    The classes are those of the file and those in `classes`. `reading` goes to `read_flows`.
    """
    [flows] = training_flows([read_flows(data, **reading)], data, print)
    X, y = flows.X, np.asarray(flows.y)
    encoder, elm = FlowEncoder(numeric="log"), ELMClassifier(n_hidden, random_state=0)
    names = sorted({*y, *map(str.lower, classes)})  # the reader gives lower case
    elm.partial_fit(encoder.fit_transform(X), y, classes=names)
    save_model(make_pipeline(encoder, elm), keep_earlier(folder / CLOUD_MODEL), keep_sums=True)


def make_trees(folder: Path, data: Path, *, n_trees: int, **reading: Any) -> None:
    """Grow and save one party's share of the hidden layer. `reading` goes to `read_flows`."""
    [flows] = training_flows([read_flows(data, **reading)], data, print)
    own = grow_own_trees(flows.X, np.asarray(flows.y), n_trees, N_LEAVES, random_state=0)
    save_model(own, keep_earlier(folder / OWN_TREES))
    if not len(own[-1].splits_):
        print("Trees need dozens of flows, both normal and attacks. This party grew none.")
    print(f"Saved {folder / OWN_TREES}. Send it to the party that merges, never to the aggregator.")


def merge_files(folder: Path, files: Sequence[Path]) -> None:
    """Save the cloud model that has the trees of all these files as its hidden layer."""
    contributions = {str(path): load_model(path) for path in files}
    for name, model in contributions.items():
        if not (isinstance(model, Pipeline) and isinstance(model[-1], SharedTreesELM)):
            raise ValueError(f"{name} holds no party's trees. Make such a file with `trees`.")
    save_model(merge_trees(contributions), keep_earlier(folder / CLOUD_MODEL), keep_sums=True)
    print(f"Saved {folder / CLOUD_MODEL}. Send it to every party, never to the aggregator.")
