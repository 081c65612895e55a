import os
import sys
from pathlib import Path

import numpy as np
import pytest

from tools import bench, stopwatch


@pytest.mark.skipif(sys.platform != "linux", reason="memory is measured on Linux only")
def test_a_fresh_process_has_the_threads_given_and_only_the_timed_memory_counts():
    def contender(timed, rows):
        np.ones(3 * len(rows) * 10_000)  # an earlier, higher peak
        with timed:
            np.ones(len(rows) * 10_000)
        return os.getpid(), os.environ["OMP_NUM_THREADS"], len(rows)

    found = bench.Bench(3).measure(contender, np.arange(1000), warm_rows=1, repeats=1)
    assert found["answer"][0] != os.getpid()
    assert found["answer"][1:] == ("3", 1000)
    assert found["mb"] == pytest.approx(80, abs=5)


def count_rows(timed, rows):
    with timed:
        return len(rows)


def test_the_first_call_is_timed_separately_and_repeats_have_a_time_limit(monkeypatch):
    ticks = iter([0, 7, 57, 0, 1, 0, 2, 0, 9])
    monkeypatch.setattr(stopwatch, "perf_counter", lambda: next(ticks))
    found = stopwatch.run(count_rows, [range(9)], warm_rows=2, repeats=5)
    assert (found["first_seconds"], found["with_imports_seconds"]) == (50, 57)
    assert (found["seconds"], found["best_seconds"], found["answer"]) == (2, 1, 9)


def test_without_repeats_the_first_call_has_all_rows_and_gives_every_time(monkeypatch):
    ticks = iter([0, 7, 57])
    monkeypatch.setattr(stopwatch, "perf_counter", lambda: next(ticks))
    found = stopwatch.run(count_rows, [range(9)], warm_rows=None, repeats=0)
    assert (found["first_seconds"], found["seconds"], found["answer"]) == (50, 50, 9)


@pytest.mark.parametrize("compiles", [True, False])
def test_the_cache_starts_empty_and_a_second_process_runs_only_if_it_was_filled(tmp_path, compiles):
    def contender(timed):
        code = Path(os.environ["NUMBA_CACHE_DIR"], "code")
        with timed, (tmp_path / "log").open("a") as log:
            print(code.exists(), file=log)
        if compiles:
            code.parent.mkdir(parents=True, exist_ok=True)
            code.touch()

    found = bench.Bench().measure(contender, repeats=0, again=True)
    assert (tmp_path / "log").read_text().split() == ["False", "True"][: 1 + compiles]
    assert np.isfinite(found["cached_seconds"]) == compiles


def test_a_peer_is_found_in_its_own_environment_or_else_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "PEERS", tmp_path)
    (record := tmp_path / "lib/python3.11/site-packages/fast_select-1.2.dist-info").mkdir(
        parents=True
    )
    (record / "METADATA").write_text("Name: fast-select\nVersion: 1.2\n")
    assert bench.Bench().peer_version("fast-select") == "1.2"
    assert bench.Bench(smoke_test=True).peer_version("fast-select") is None
    assert bench.Bench().measure(None, peer="numpy")["answer"] is None


def test_a_contender_that_fails_says_why():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        bench.Bench().measure(lambda timed: 1 / 0)
