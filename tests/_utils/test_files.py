import os
import signal
from pathlib import Path

import pytest

from ids_core._utils.files import STOP_SIGNALS, atomic_path, atomic_paths

OLD = {"model": "old", "report": "old", "stale": "old"}
NEW = {"model": "new", "copy": "new", "report": "new"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in OLD.items():
        Path(name).write_text(text)


def contents():
    return {path.name: path.read_text() for path in Path().iterdir()}


def replace_all(names=tuple(NEW)):
    with atomic_paths(*NEW, delete=[Path("stale")]) as temporaries:
        for name, temporary in zip(NEW, temporaries, strict=True):
            if name in names:
                temporary.write_text("new")


def test_all_files_are_replaced_and_no_temporary_file_is_left():
    replace_all()
    assert contents() == NEW


def test_a_block_that_fails_changes_nothing():
    with pytest.raises(KeyboardInterrupt), atomic_path("model") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert contents() == OLD


def test_a_file_that_was_not_written_changes_nothing():
    with pytest.raises(FileNotFoundError):
        replace_all(["model", "report"])
    assert contents() == OLD


def mode_of(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o444])
def test_a_replaced_file_keeps_its_mode_and_is_no_more_open_meanwhile(mode):
    Path("model").chmod(mode)
    with atomic_path("model") as temporary:
        temporary.write_text("new")
        assert mode_of(temporary) & 0o077 == mode & 0o077
    assert mode_of("model") == mode


@pytest.mark.parametrize("name", ["model", "new"])
def test_a_private_file_is_its_owners_alone_even_as_one_of_a_set(name):
    Path("model").chmod(0o664)
    with atomic_paths(name) as [outer], atomic_path(outer, private=True) as inner:
        assert mode_of(inner) == 0o600
        inner.write_text("new")
    assert mode_of(name) == 0o600


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_a_signal_between_two_renames_arrives_after_the_last(monkeypatch, number):
    seen, rename = [], Path.replace

    def rename_and_signal(source, target):
        rename(source, target)
        os.kill(os.getpid(), number)

    def handler(*_):
        seen.append(contents())

    monkeypatch.setattr(Path, "replace", rename_and_signal)
    before = signal.signal(number, handler)
    try:
        replace_all()
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, before)
    assert seen == [NEW]
