"""Time an epoch on KDDTrain+ beside PyTorch eager and scikit-learn's MLP.

Run: python benchmarks/dnn_epoch.py PEER_PYTHON, where PEER_PYTHON has torch and numpy. All three
train one layer of 100 ReLUs with Adam, in single precision and without dropout, which the MLP
lacks. Each runs on one thread and on all, and keeps its faster time. The script fails unless ours
is three times as fast as each peer, at a validation accuracy no more than 0.1 points lower.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

UNITS, BATCH, RATE, EPOCHS, SEEDS, TARGET = 100, 128, 0.001, 8, 3, 3


def ours(X, y, epochs, seed):
    from ids_core.dnn import DNNClassifier

    model = DNNClassifier(1, UNITS, 0, "relu", "adam", RATE, epochs, BATCH, seed)
    return model.set_params(validation_fraction=0).fit(X, y).predict


def mlp(X, y, epochs, seed):
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier(
        UNITS, alpha=0, batch_size=BATCH, learning_rate_init=RATE, max_iter=epochs, tol=0
    )
    return model.set_params(random_state=seed).fit(X, y).predict


def pytorch(X, y, epochs, seed):
    """Eager PyTorch at its quickest: no DataLoader, and the fused Adam."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    rows, targets = torch.from_numpy(X), torch.from_numpy(y).float()
    network = nn.Sequential(nn.Linear(X.shape[1], UNITS), nn.ReLU(), nn.Linear(UNITS, 1))
    adam = torch.optim.Adam(network.parameters(), RATE, fused=True)
    for _ in range(epochs):
        for batch in torch.randperm(len(X)).split(BATCH):
            adam.zero_grad()
            logits = network(rows[batch])[:, 0]
            nn.functional.binary_cross_entropy_with_logits(logits, targets[batch]).backward()
            adam.step()
    return lambda new: (network(torch.from_numpy(new))[:, 0] > 0).numpy()


def measure(train, path):
    """Whole fits are timed, after one epoch that pays for imports and compilation."""
    X, y, X_held, y_held = np.load(path).values()
    train(X, y, 1, 0)
    seconds, accuracy = [], []
    for seed in range(SEEDS):
        start = time.perf_counter()
        predict = train(X, y, EPOCHS, seed)
        seconds.append((time.perf_counter() - start) / EPOCHS)
        accuracy.append(100 * np.mean(predict(X_held) == y_held))
    return {"epoch_seconds": np.median(seconds), "accuracy": np.mean(accuracy)}


def write_rows(path):
    from ids_core import FlowEncoder, load_dataset
    from ids_core.data.splits import grouped_split

    flows = load_dataset("nsl-kdd", "train")
    y = (flows.y != "normal").to_numpy()
    fitting, held = grouped_split(flows.X, y, 0.1, 0)
    X = FlowEncoder(drop_constant=True).fit(flows.X.iloc[fitting]).transform(flows.X)
    X = np.ascontiguousarray(X, np.float32)
    np.savez(path, X[fitting], y[fitting], X[held], y[held])


def compare(peer_python):
    import pandas as pd

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.npz")
        write_rows(path)
        for threads in sorted({1, os.cpu_count() or 1}):
            names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC")
            env = os.environ | dict.fromkeys(names, str(threads)) | {"PYTHONWARNINGS": "ignore"}
            for name in ("ours", "pytorch", "mlp"):
                python = peer_python if name == "pytorch" else sys.executable
                answer = subprocess.check_output([python, __file__, name, path], env=env)
                rows.append({"library": name, "threads": threads, **json.loads(answer)})
    table = pd.DataFrame(rows)
    table["ours_faster_by"] = (
        table.epoch_seconds / table.query("library == 'ours'").epoch_seconds.min()
    )
    print(table.round(3).to_string(index=False))
    best = table.sort_values("epoch_seconds").groupby("library").first()
    peers = best.drop("ours")
    return (
        peers.ours_faster_by.min() >= TARGET and best.accuracy["ours"] >= peers.accuracy.max() - 0.1
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case [name, path]:
            print(json.dumps(measure({"ours": ours, "mlp": mlp, "pytorch": pytorch}[name], path)))
        case [peer_python]:
            sys.exit(not compare(peer_python))
        case _:
            sys.exit(__doc__)
