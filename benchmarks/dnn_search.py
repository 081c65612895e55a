"""Time one stored 40-trial GP search on KDDTrain+, at ten epochs a trial, in a fresh process.

Run: python benchmarks/dnn_search.py. It fails if the search takes over four minutes, or spends
more than a fifth of its time compiling and proposing.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import jax
import numpy as np

from ids_core import FlowEncoder, load_dataset
from ids_core.data.splits import grouped_split
from ids_core.dnn import PAPER_SPACE, DNNClassifier, bayes_search

jax.config.update("jax_enable_compilation_cache", False)
events = Counter()
jax.monitoring.register_event_duration_secs_listener(
    lambda event, seconds, **_: events.update({event: seconds})
)

flows = load_dataset("nsl-kdd", "train")
y = np.where(flows.y == "normal", "normal", "attack")
split = grouped_split(flows.X, y, 0.2, 0)
encoder = FlowEncoder(drop_constant=True).fit(flows.X.iloc[split[0]])
X = encoder.transform(flows.X).astype(np.float32)

with tempfile.TemporaryDirectory() as folder:
    start = time.perf_counter()
    found = bayes_search(
        DNNClassifier(epochs=10, patience=3),
        PAPER_SPACE,
        X,
        y,
        cv=[split],
        storage=Path(folder, "search.db"),
        random_state=0,
    )
    total = time.perf_counter() - start

compiling = sum(seconds for event, seconds in events.items() if "/core/compile/" in event)
proposing = found.trials_["propose_seconds"].sum()
overhead = (compiling + proposing) / total
print(f"search {total:.0f} s: compiling {compiling:.1f} s, proposing {proposing:.1f} s")
print(f"overhead {overhead:.1%}; best validation accuracy {found.best_score_:.4%}")
sys.exit(not (total <= 240 and compiling > 0 and overhead <= 0.2))
