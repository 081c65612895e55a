"""Fetching, against a server on loopback."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ids_core import DataUnavailable, simulate_dataset
from ids_core.data import datasets
from ids_core.data.datasets import RemoteFile, load_dataset

CONTENT = b"size,label\n1,normal\n2,scan\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = {"/good": CONTENT, "/wrong": b"<html>", "/cut": CONTENT[:9]}.get(self.path)
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", len(CONTENT if self.path == "/cut" else body or b""))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *args):
        pass


@pytest.fixture
def mirrors(tmp_path, monkeypatch):
    """Make "toy" the only data set, with the given mirrors; return the paths requested."""
    monkeypatch.setenv("IDS_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def register(*paths):
            urls = tuple(f"http://127.0.0.1:{server.server_port}/{path}" for path in paths)
            only = {"toy": {"all": RemoteFile("toy/flows.csv", SHA256, urls)}}
            monkeypatch.setattr(datasets, "DATASETS", only)
            monkeypatch.delenv("IDS_OFFLINE")
            return server.asked

        yield register
        server.shutdown()


def files_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file()]


def test_mirrors_are_tried_in_turn_and_only_once(mirrors, tmp_path):
    asked = mirrors("gone", "wrong", "cut", "good", "spare")
    for _ in range(2):
        assert load_dataset("toy", "all").y.tolist() == ["normal", "scan"]
    assert asked == ["/gone", "/wrong", "/cut", "/good"]
    assert files_in(tmp_path) == ["flows.csv"]


def test_failure_says_which_file_to_put_where(mirrors, tmp_path):
    mirrors("gone", "wrong")
    with pytest.raises(DataUnavailable, match=r"404.*wrong sha256") as failure:
        load_dataset("toy", "all")
    assert f"save it as {tmp_path / 'toy' / 'flows.csv'}" in str(failure.value)
    assert not files_in(tmp_path)


def test_a_bad_proxy_setting_is_not_blamed_on_the_file(mirrors, monkeypatch):
    mirrors("good")
    monkeypatch.setattr(
        "requests.sessions.get_environ_proxies", lambda *_, **__: {"http": "http://"}
    )
    with pytest.raises(DataUnavailable, match="proxy URL"):
        load_dataset("toy", "all")


def test_a_download_is_an_ordinary_file_and_leaves_no_trace_in_a_notebook(mirrors, write, capsys):
    from tools.execute import PROGRESS_BAR

    mirrors("good")
    load_dataset("toy", "all")
    ordinary = write("text", "toy/other.csv")
    assert ordinary.with_name("flows.csv").stat().st_mode == ordinary.stat().st_mode
    shown = capsys.readouterr().err
    assert shown
    assert not PROGRESS_BAR.sub("", shown).strip()


def test_offline_sends_no_request(mirrors, monkeypatch):
    asked = mirrors("good")
    monkeypatch.setenv("IDS_OFFLINE", "1")
    with pytest.raises(DataUnavailable, match=r"IDS_OFFLINE.*/good and save it as"):
        load_dataset("toy", "all")
    assert not asked


def test_a_users_file_is_never_replaced(mirrors, write):
    asked = mirrors("good")
    mine = write("my own edits", "toy/flows.csv")
    with pytest.raises(ValueError, match="not the published file") as failure:
        load_dataset("toy", "all")
    assert not isinstance(failure.value, DataUnavailable)
    assert (mine.read_text(), asked) == ("my own edits", [])


def test_a_link_to_an_absent_file_is_never_replaced(mirrors, tmp_path):
    mirrors("good")
    link = tmp_path / "toy" / "flows.csv"
    link.parent.mkdir()
    link.symlink_to(tmp_path / "unmounted")
    with pytest.raises(ValueError, match="not the published file"):
        load_dataset("toy", "all")
    assert link.is_symlink()


def test_a_folder_that_has_the_file_is_not_written_to(mirrors, write, tmp_path):
    mirrors("good")
    folders = [write(CONTENT, "toy/flows.csv").parent, tmp_path]
    before = [folder.stat().st_mtime_ns for folder in folders]
    for folder in folders:
        folder.chmod(0o555)
    assert len(load_dataset("toy", "all")) == 2
    assert [folder.stat().st_mtime_ns for folder in folders] == before


def test_a_folder_that_cannot_be_written(mirrors, write):
    mirrors("good")
    write("a file where the folder should be", "toy")
    with pytest.raises(DataUnavailable, match="set IDS_DATA_DIR to a folder"):
        load_dataset("toy", "all")


def test_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("IDS_DATA_DIR", str(tmp_path / "typo"))
    with pytest.raises(ValueError, match="typo, which is not a folder") as failure:
        load_dataset("nsl-kdd", "test")
    assert not isinstance(failure.value, DataUnavailable)

    monkeypatch.delenv("IDS_DATA_DIR")
    monkeypatch.setattr(datasets, "_CHECKOUT", tmp_path)
    assert "ids-core" in datasets.data_folder().parts
    (tmp_path / "pyproject.toml").touch()
    assert datasets.data_folder() == tmp_path / "data" / "raw"


def test_the_command_fails_if_a_file_does(mirrors):
    mirrors("gone")
    with pytest.raises(SystemExit, match=r"flows\.csv is missing"):
        datasets.main()


def test_the_command_fetches(mirrors, tmp_path):
    mirrors("good")
    datasets.main()
    assert (tmp_path / "toy" / "flows.csv").read_bytes() == CONTENT


def test_a_mistyped_name_lists_the_choices():
    with pytest.raises(ValueError, match="choose from nsl-kdd, kdd99"):
        load_dataset("nsl", "train")
    with pytest.raises(ValueError, match="choose from train, train-20"):
        load_dataset("nsl-kdd", "training")


def test_a_registered_file_of_ones_own(tmp_path, monkeypatch):
    monkeypatch.setenv("IDS_DATA_DIR", str(tmp_path))
    content = b"size,Ruling\n1,clean\n2,scan\n"
    bare = RemoteFile("own.csv", hashlib.sha256(content).hexdigest())
    only = {"own": {"bare": bare, "named": replace(bare, label="Ruling", normal="clean")}}
    monkeypatch.setattr(datasets, "DATASETS", only)

    with pytest.raises(DataUnavailable, match=r"no download address.* save it as .*own\.csv"):
        load_dataset("own", "named")
    datasets.main()  # has nothing to fetch, and so does not fail
    assert simulate_dataset("own", "named", 50).simulated

    (tmp_path / "own.csv").write_bytes(content)
    assert load_dataset("own", "named").y.tolist() == ["normal", "scan"]
    with pytest.raises(ValueError, match="Register it with `label`"):
        load_dataset("own", "bare")
