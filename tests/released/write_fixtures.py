"""How tests/fixtures/b26182d was written. It never replaces a fixture.

To add one, copy tests/released and tests/fixtures into `git archive b26182d`, and there run
`python -m tests.released.write_fixtures`. Then copy the new file back.
"""

import ast
import gzip
import inspect
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
import tomllib
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import ids_core as ids
from ids_core.dnn import DNNClassifier
from tests.released import support
from tests.released.support import ROOT, STORED

MODULES = ["", ".dnn", ".federated", ".cluster", ".compare", ".lab"]
PLOTS = ["panels", "bands", "legend", "look", "palette"]
TASK_METHODS = ["official", "grouped_folds"]


def keep(name, content):
    """Store bytes or text as a fixture, unless there is one of that name."""
    path = STORED / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
        print("Wrote", name)


def keep_output(name, model, X):
    table = pd.DataFrame(support.model_output(model, X[:12]))
    if hasattr(model, "predict"):
        table["prediction"] = model.predict(X[:12])
    keep(f"{name}.csv", table.to_csv(index=False, float_format="%.10g"))


def write_flows():
    rng = np.random.default_rng(0)
    label = rng.choice(["normal", "flood", "scan"], 120, p=[0.6, 0.2, 0.2])
    table = {
        "duration": np.exp(rng.normal(3 + 3 * (label == "scan"))).round(2),
        "protocol": rng.choice(["tcp", "udp"], 120),
        "src_bytes": np.exp(rng.normal(5 + 3 * (label == "flood"))).round(),
        "label": label,
    }
    keep("flows.csv", pd.DataFrame(table).to_csv(index=False))


def write_models(scratch):
    X, y = support.stored_rows()
    encoded = ids.FlowEncoder("log").fit_transform(X)
    keep("encoded.csv", pd.DataFrame(encoded).to_csv(index=False, float_format="%.6f"))
    encoded = pd.read_csv(STORED / "encoded.csv").to_numpy()
    source = ids.ELMClassifier(12, random_state=0).fit(encoded[::2], y[::2])
    mkelm = ids.MKELMClassifier(2, "gwo", 4, 2, random_state=0, n_centers=20)
    on_numbers = {
        "elm": ids.ELMClassifier(12, activation="tanh", random_state=0),
        "elm_with_sums": ids.ELMClassifier(12, random_state=0),
        "kelm": ids.KELMClassifier(widths=[0.5, 2], weights=[0.3, 0.7]),
        "kelm_nystrom": ids.KELMClassifier(widths=0.2, n_centers=20, random_state=0),
        "mkelm": mkelm,
        "transfer": ids.TransferELMClassifier(source),
        "transfer_frozen": ids.TransferELMClassifier(FrozenEstimator(source)),
        "dnn": DNNClassifier(2, 8, learning_rate=0.05, epochs=20, batch_size=16, random_state=0),
        "relieff": ids.ReliefF(3, 2, random_state=0),
    }
    on_flows = {
        "encoder_minmax": ids.FlowEncoder(),
        "encoder_standard": ids.FlowEncoder("standard", "codes"),
        "encoder_bins": ids.FlowEncoder("bins", "codes", n_bins=4),
        "encoder_log": ids.FlowEncoder("log", max_categories=1, drop_constant=True),
        "encoder_ramps": ids.FlowEncoder("ramps", n_bins=3),
        "pipeline": make_pipeline(
            ids.FlowEncoder("log"), ids.ReliefF(3, 3), ids.ELMClassifier(12, random_state=0)
        ),
    }
    file = scratch / "model.ids"
    for models, rows in ((on_numbers, encoded), (on_flows, X)):
        for name, model in models.items():
            ids.save_model(model.fit(rows, y), file, keep_sums=name == "elm_with_sums")
            keep(f"models/{name}.ids", file.read_bytes())
            keep_output(f"models/{name}", ids.load_model(STORED / f"models/{name}.ids"), rows)

    # The detectors with a named model are in tests/fixtures/detectors.
    detector = ids.Detector(LogisticRegression(), 0.05, novelty_share=0)
    detector.fit(ids.read_flows(STORED / "flows.csv")).save(file)
    keep("detector_classifier.ids", file.read_bytes())
    verdicts = ids.Detector.load(STORED / "detector_classifier.ids").predict(X[:24])
    keep("detector_classifier.csv", X[:24].join(verdicts).to_csv(index=False))


def write_search(scratch):
    if not (STORED / "search.db.gz").exists():
        found = support.search_pipeline(scratch / "search.db", 3)
        keep("search.db.gz", gzip.compress((scratch / "search.db").read_bytes(), mtime=0))
        keep("search.csv", found.trials_.to_csv(index=False))


def write_result(scratch):
    os.environ.update(IDS_DATA_DIR=str(scratch), IDS_OFFLINE="1")
    support.run_experiment()
    results = ROOT / "build/small/data/results"
    keep("result.csv", (results / "released_example.csv").read_bytes())
    keep("provenance.json", (results / "provenance/released_example.json").read_bytes())


def write_federation(scratch):
    def command(*arguments):
        subprocess.run([sys.executable, "-m", "ids_core.federated", *arguments], check=True)

    if (STORED / "federation/report.json").exists():
        return
    command("key", scratch)
    command("cloud", scratch, STORED / "flows.csv", "--n-hidden", "12")
    for name in ("secret.key", "public.key", "cloud.ids"):
        keep(f"federation/{name}", (scratch / name).read_bytes())
    support.lay_out_federation(scratch, command)
    support.run_federation(scratch)
    for path in ("a/personal.ids", "a/shared.ids", "hub/report.json"):
        keep(f"federation/{Path(path).name}", (scratch / path).read_bytes())
    for name in ("cloud", "personal", "shared"):
        model = ids.load_model(STORED / f"federation/{name}.ids")
        keep_output(f"federation/{name}", model, support.stored_rows()[0])


def parameters_of(function):
    """Each parameter as "name KIND", and then the repr of its default if it has one."""
    return [
        " ".join([p.name, p.kind.name, *([] if p.default is p.empty else [repr(p.default)])])
        for p in inspect.signature(function).parameters.values()
    ]


def public_signatures():
    """The parameters of each public name by its path; None where there are none to record."""
    found = {}
    for module in (import_module(f"ids_core{suffix}") for suffix in MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}:{name}"
            plain = not callable(value) or name == "DataUnavailable"
            found[path] = None if plain else parameters_of(value)
            members = TASK_METHODS if name == "Task" else dir(value)
            for member in members if inspect.isclass(value) else ():
                method = getattr(value, member, None)
                ours = (getattr(method, "__module__", None) or "").startswith("ids_core")
                if ours and (member == "__call__" or not member.startswith("_")):
                    found[f"{path}.{member}"] = parameters_of(method)
    # A Task is made by its two class methods, and its constructor is internal.
    found["ids_core.compare:Task"] = None
    plots = import_module("ids_core.lab").plots
    return found | {f"ids_core.lab:plots.{n}": parameters_of(getattr(plots, n)) for n in PLOTS}


def notebook_parameters(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    [cell] = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", ())]
    body = ast.parse("".join(cell["source"])).body
    return {line.targets[0].id: ast.literal_eval(line.value) for line in body}


def write_surface():
    # The lists are read from the release's own files, so that none is copied by hand.
    makefile = (ROOT / "Makefile").read_text("utf-8")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    datasets = runpy.run_path(ROOT / "ids_core/data/registry.py")["DATASETS"]
    notebooks = sorted(ROOT.glob("notebooks/*.ipynb"))
    surface = {
        "signatures": public_signatures(),
        "stored_types": runpy.run_path(ROOT / "ids_core/store.py")["ALLOWED"],
        "datasets": {n: {s: file.path for s, file in f.items()} for n, f in datasets.items()},
        "extras": sorted(project["optional-dependencies"]),
        "make_targets": re.search(r"\.PHONY: (.*)", makefile)[1].split(),
        "make_variables": re.search(r"ARGUMENTS := (.*)", makefile)[1].split(),
        "notebooks": {path.stem: notebook_parameters(path) for path in notebooks},
    }
    keep("surface.json", json.dumps(surface, indent=1, ensure_ascii=False) + "\n")


def main():
    if (ROOT / ".git").exists() or not Path(ids.__file__).is_relative_to(ROOT):
        sys.exit("Only the release may write fixtures. Run this in `git archive b26182d`.")
    write_flows()
    write_surface()
    for write in (write_models, write_search, write_result, write_federation):
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch))


if __name__ == "__main__":
    main()
