"""Tests that need a Dask cluster. They share one scheduler on loopback and two worker processes."""

import os
import signal
import socket
import threading
import time
from multiprocessing import forkserver
from pathlib import Path

import dask
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

from ids_core import ELMClassifier, FlowEncoder, KELMClassifier
from ids_core._utils.blocks import map_blocks
from ids_core.cluster import fit, fit_parquet
from ids_core.data.simulate import simulate_dataset
from ids_core.dnn import bayes_search
from ids_core.lab import Experiment, experiment

pytestmark = pytest.mark.xdist_group("cluster")
FLOWS = simulate_dataset("nsl-kdd", "train", 1200)


@pytest.fixture(scope="module")
def client():
    # Dask's own limit on threads is lifted, so that ours is what the tests see.
    lifted = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], 4)
    with (
        pytest.MonkeyPatch.context() as patch,
        dask.config.set({"distributed.nanny.pre-spawn-environ": lifted}),
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
    ):
        for name in lifted:  # the nanny sets them in this process too
            patch.setenv(name, "4")
        # Workers are forked after these slow imports, so one that replaces a killed one is cheap.
        forkserver.set_forkserver_preload(["ids_core.cluster.fit", "ids_core.dnn.search"])
        forkserver.ensure_running()
        with (
            LocalCluster(
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                n_workers=2,
                threads_per_worker=1,
            ) as cluster,
            Client(cluster, set_as_default=False, timeout=300) as client,
        ):
            ours = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
            open_ = [
                c for process in ours for c in process.net_connections() if c.status == "LISTEN"
            ]
            assert {connection.laddr.ip for connection in open_} == {"127.0.0.1"}
            yield client


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Start an Experiment as a notebook does, with this value for `scheduler`."""
    monkeypatch.setenv("IDS_OUTPUT_DIR", str(tmp_path / "out"))

    def start(scheduler):
        cells = ['size = "small"\nscheduler = None', f"# Parameters\nscheduler = {scheduler!r}"]
        monkeypatch.setattr(experiment, "_cells_run", lambda: cells)
        return Experiment("x", "small")

    return start


@pytest.fixture
def parquet(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "PARTITION_ROWS", 200)
    FLOWS.X.assign(label=FLOWS.y).to_parquet(tmp_path / "flows.parquet", row_group_size=200)
    return tmp_path / "flows.parquet"


def killer(mark):
    """A function that kills the first worker to call it, and leaves that worker's id in `mark`."""
    home = os.getpid()

    def kill_once():
        if os.getpid() != home:
            try:
                with mark.open("x") as file:
                    file.write(str(os.getpid()))
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

    return kill_once


def has_died(mark):
    deadline = time.monotonic() + 60
    while psutil.pid_exists(int(mark.read_text())) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not psutil.pid_exists(int(mark.read_text()))


def test_jobs_run_on_workers_with_one_thread_each(client, notebook):
    def look(job):
        return {
            "process": os.getpid(),
            "libraries": max(library["num_threads"] for library in threadpool_info()),
            "ours": len(set(map_blocks(lambda _: threading.get_ident(), range(50)))),
            "joblib": joblib.effective_n_jobs(-1),
            "jax": int(os.environ["PJRT_NPROC"]),
        }

    seen = notebook(client.scheduler.address).map(look, job=range(4))
    assert set(seen.process) <= set(client.run(os.getpid).values())
    assert (seen[["libraries", "ours", "joblib", "jax"]] == 1).all(axis=None)


def test_a_failed_job_raises_here_and_finished_ones_are_kept(
    client, notebook, tmp_path, monkeypatch
):
    monkeypatch.setenv("IDS_CHECKPOINT_DIR", str(kept := tmp_path / "checkpoints"))

    def failing(seed):
        while seed and not any(path.is_file() for path in kept.rglob("[!.]*")):
            time.sleep(0.05)
        return {"first_run": 1 / (1 - seed)}

    with pytest.raises(ZeroDivisionError):
        notebook(client.scheduler.address).map(failing, seed=[0, 1])
    again = notebook(client.scheduler.address).map(lambda seed: {"first_run": 0}, seed=[0, 1])
    assert list(again.first_run) == [1, 0]


def test_a_job_that_cannot_be_pickled_is_refused(client, notebook):
    lock = threading.Lock()
    with pytest.raises(ValueError, match=r"cannot be sent to a worker.*lock"):
        notebook(client.scheduler.address).map(lambda seed: {"held": lock.locked()}, seed=[0])


def test_a_workspace_that_a_worker_cannot_see_moves_to_its_own_disk(client, notebook):
    run = notebook(client.scheduler.address)
    shared, unseen = run.workspace("shared"), run.workspace("unseen")
    unseen.rmdir()

    def write(file):
        file.write_text("kept")
        return {"written": str(file)}

    here, there = map(Path, run.map(write, file=[shared / "a", unseen / "b"]).written)
    homes = client.run(lambda dask_worker: dask_worker.local_directory).values()
    assert here == shared / "a"
    assert any(there.is_relative_to(home) for home in homes)
    assert there.read_text() == "kept"


@pytest.mark.parametrize(
    "elm", [ELMClassifier(40, random_state=0), KELMClassifier(8, 4, n_centers=40, random_state=0)]
)
def test_a_fit_equals_the_local_one(client, parquet, elm):
    model = make_pipeline(FlowEncoder("log"), elm)
    here, there = (
        fit_parquet(model, parquet, scheduler=to, sample_rows=300).decision_function(FLOWS.X)
        for to in (None, client.scheduler.address)
    )
    np.testing.assert_allclose(there, here, atol=1e-8)


def test_a_fit_survives_a_killed_worker(client, parquet, tmp_path):
    kill_once = killer(mark := tmp_path / "killed")

    class Trap(TransformerMixin, BaseEstimator):
        def fit(self, X, y):
            self.fitted_ = True
            return self

        def transform(self, X):
            if X.index[0] == 600:  # the fourth of six partitions
                kill_once()
            return X

    model = make_pipeline(Trap(), FlowEncoder("log"), ELMClassifier(40, random_state=0))
    fitted = fit_parquet(model, parquet, scheduler=client)
    assert has_died(mark)
    np.testing.assert_allclose(fitted[-1].coef_, model.fit(FLOWS.X, FLOWS.y)[-1].coef_, atol=1e-8)


def test_stored_searches_equal_the_local_ones_though_a_worker_is_killed(client, notebook, tmp_path):
    kill_once = killer(mark := tmp_path / "killed")
    X, y = FlowEncoder("log").fit_transform(FLOWS.X[:300]), FLOWS.y[:300].to_numpy()

    def searches(scheduler):
        run = notebook(scheduler)
        stores = run.workspace("searches")

        def search(seed):
            fits = []

            def diagnose(model):
                fits.append(model)
                if (seed, len(fits)) == (1, 2):
                    kill_once()
                return {}

            found = bayes_search(
                ELMClassifier(20),
                {"C": (0.01, 100.0, "log")},
                X,
                y,
                n_trials=3,
                n_initial=2,
                storage=stores / f"{seed}.db",
                random_state=seed,
                diagnose=diagnose,
            )
            return found.trials_[["C", "score"]]

        table = run.map(search, seed=range(2))
        assert len(list(stores.glob("*.db"))) == 2
        return table

    pd.testing.assert_frame_equal(searches(client.scheduler.address), searches(None))
    assert has_died(mark)


@pytest.mark.parametrize("address", [8786, " "])
def test_a_scheduler_that_is_not_an_address_is_refused(notebook, address):
    with pytest.raises(ValueError, match="dask scheduler"):
        notebook(address).map(dict, seed=[0])


def test_a_scheduler_that_does_not_answer_is_named(notebook):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))  # held, and not listening
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ValueError, match=f"No Dask scheduler answers at '{address}'"):
            notebook(address).map(dict, seed=[0])
