"""Naming, checking and opening the files that the commands read and write, before any work."""

import hashlib
import io
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Literal, NamedTuple

from ids_core._utils.files import check_replaceable, first_free, is_model, starts_with

STANDARD = "-"

OptionalPath = str | os.PathLike[str] | None


class Kind(NamedTuple):
    """A kind of output. `if_taken` applies when its default name is that of an existing file."""

    name: str
    ending: str  # of its default name
    matches: Callable[[Path], bool]
    if_taken: Literal["replace", "number", "refuse"] = "replace"


def _is_unfilled(path: Path) -> bool:
    from ids_core.cli.label_file import read_lines  # a slow import

    try:
        return not any(line.typed for line in read_lines(path))
    except ValueError:
        return False


_REPORT = rb"(?s)\s*<!doctype.*<title>.*Detector report"
_VERDICTS = rb'"row",.*"score",.*"(alert|unusual_features|features)"\n|\{.*"ids_core":\{.*\}\}\n'
# A script that trains again must not go on with the old model unawares, so MODEL gets no number.
MODEL = Kind("a model file", ".ids", is_model, "refuse")
ADAPTED = Kind("a model file", "-adapted.ids", is_model, "number")
REPORT = Kind("a report", "-report.html", partial(starts_with, _REPORT))
VERDICTS = Kind("a file of verdicts", "-verdicts.csv", partial(starts_with, _VERDICTS))
SUGGESTIONS = Kind("a file of suggestions without labels", "-to-label.csv", _is_unfilled, "number")


class PathError(ValueError):
    """A path cannot be used. A notebook shows the message alone, without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class Data(NamedTuple):
    """The flows that a command reads."""

    source: Path | list[Path] | IO[bytes]  # as `read_flows` takes it
    name: str  # outputs are named after it
    paths: list[Path]  # the files that no output may replace
    is_stream: bool = False  # whether flows may go on arriving


def existing(name: str | os.PathLike[str]) -> Path:
    """The path of an input. If there is none, the error says where it was looked for."""
    if not (path := Path(name).expanduser()).exists():
        where = "" if path.is_absolute() else f" in {Path.cwd()}"
        raise PathError(f"{name}: there is no such file or folder{where}. Check the path.")
    return path


def open_data(names: list[str], stack: ExitStack) -> Data:
    """Check that the inputs exist, and open the one that is standard input or a named pipe."""
    paths = [Path("/dev/stdin") if name == STANDARD else existing(name) for name in names]
    if STANDARD not in names and not any(map(is_special, paths)):
        inside = [file for path in paths if path.is_dir() for file in path.iterdir()]
        return Data(paths if paths[1:] else paths[0], names[0], paths + inside)
    if names[1:]:
        raise ValueError("A pipe cannot be read together with other files. Join them with cat.")
    if names[0] == STANDARD and (sys.stdin is None or os.isatty(0)):
        raise ValueError("Nothing is piped to standard input. Pipe flows in, or name their file.")
    # Without a buffer there is no lock, so it can be closed while another thread waits for input.
    file = stack.enter_context(io.FileIO(os.dup(0) if names[0] == STANDARD else paths[0]))
    file.name = "standard input" if names[0] == STANDARD else names[0]
    return Data(file, "stdin", paths, is_stream=not file.seekable())


def is_special(path: Path) -> bool:
    """Whether it is "-", a pipe, a device or an open descriptor, none of which can be replaced."""
    if path.is_symlink() and str(path.absolute()).startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return True
    return str(path) == STANDARD or (path.exists() and not (path.is_file() or path.is_dir()))


def open_output(path: Path, inputs: Iterable[Path]) -> IO[bytes]:
    """Open standard output or a special file, unless the shell has redirected it to an input."""
    if str(path) == STANDARD and sys.stdout is None:
        raise ValueError("Standard output is closed. Name a file with --out.")
    target = 1 if str(path) == STANDARD else path
    if stat.S_ISREG((status := os.stat(target)).st_mode):  # noqa: PTH116
        for other in inputs:
            if other.exists() and os.path.samestat(status, other.stat()):
                raise ValueError(f"The output goes to {other}, which is an input. Name another.")
    return open(1, "wb", closefd=False) if target == 1 else path.open("ab")


def output_path(
    given: OptionalPath,
    kind: Kind,
    data: OptionalPath,
    folder: Path = Path(),
    keep: Iterable[OptionalPath] = (),
) -> Path:
    """The file `given`, or else one that is named after `data`, in the folder `given` or `folder`.

    It raises ValueError if the path cannot be written, is `data` or a file of `keep`, or holds
    something that may not be replaced.
    """
    if is_special(path := Path(given or folder).expanduser()):
        raise PathError(f"This output must be a file, and {path} is not. Name a file.")
    if not given or path.is_dir() or str(given).endswith(("/", os.sep)):
        path = _default_path(kind, data, path)
        if kind.if_taken == "number":
            path = first_free(path)
        elif kind.if_taken == "refuse" and path.exists():
            raise PathError(
                f"{path} exists. To replace it, name it with `model={str(path)!r}`, or "
                "else name another file."
            )
    if any(_same(path, Path(other).expanduser()) for other in filter(None, (data, *keep))):
        raise PathError(f"{path} would replace a file that this run needs. Name another.")
    check_replaceable(path, kind.name, kind.matches)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise PathError(f"{path} cannot be written ({error.strerror}). Name another.") from None
    return path


def _default_path(kind: Kind, data: OptionalPath, folder: Path) -> Path:
    name = Path(data or "example").expanduser().absolute().name
    return folder / (Path(name.removesuffix(".gz").removesuffix(".zip")).stem + kind.ending)


@contextmanager
def removing_old_reports(
    model: Path, say: Callable[[str], None], new_report: Path | None = None
) -> Iterator[None]:
    """If the block writes `model`, delete the reports beside it that describe an earlier one.

    Those have the model's name, or quote the hash of the file that was replaced.
    """
    own = _default_path(REPORT, model, model.parent)
    old = [own] if own.is_file() else []
    if model.is_file():
        quoted = hashlib.sha256(model.read_bytes()).hexdigest().encode()
        pages = (page for page in model.parent.glob("*.html") if page != own and page.is_file())
        old += [page for page in pages if quoted in page.read_bytes()]
    old = [page for page in old if REPORT.matches(page)]
    yield
    for page in old:
        if not (new_report and _same(page, new_report)):
            page.unlink()
            say(f"Removed {page}, which described an earlier model.")


def _same(one: Path, other: Path) -> bool:
    both_exist = one.exists() and other.exists()
    return one.samefile(other) if both_exist else one.resolve() == other.resolve()
