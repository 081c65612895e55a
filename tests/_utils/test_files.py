from pathlib import Path

import pytest

from ids_core._utils.files import atomic_path

OLD = {"model": "old"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in OLD.items():
        Path(name).write_text(text)


def contents():
    return {path.name: path.read_text() for path in Path().iterdir()}


def test_a_file_is_replaced_and_no_temporary_file_is_left():
    with atomic_path("model") as temporary:
        temporary.write_text("new")
    assert contents() == {"model": "new"}


def test_a_block_that_fails_changes_nothing():
    with pytest.raises(KeyboardInterrupt), atomic_path("model") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert contents() == OLD


def mode_of(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o444])
def test_a_replaced_file_keeps_its_mode_and_is_no_more_open_meanwhile(mode):
    Path("model").chmod(mode)
    with atomic_path("model") as temporary:
        temporary.write_text("new")
        assert mode_of(temporary.parent) == 0o700
    assert mode_of("model") == mode


@pytest.mark.parametrize("name", ["model", "new"])
def test_a_private_file_is_its_owners_alone_even_as_one_of_a_set(name):
    Path("model").chmod(0o664)
    with atomic_path(name) as outer, atomic_path(outer, private=True) as inner:
        inner.write_text("new")
    assert mode_of(name) == 0o600
