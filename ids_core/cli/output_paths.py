"""Naming and checking the files that the commands read and write, before the work starts."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ids_core._utils.file_kinds import MODEL, Kind, check_replaceable, first_free, starts_with
from ids_core._utils.options import option

FOLDER = Path("output")

OptionalPath = str | os.PathLike[str] | None


def _is_unfilled(path: Path) -> bool:
    from ids_core.cli.labelling.label_file import read_lines  # a slow import

    try:
        return not any(line.typed for line in read_lines(path))
    except ValueError:
        return False


_CSV_VERDICTS = rb'"row",.*"score",.*"(alert|unusual_features|features)"\n'
_JSON_VERDICTS = rb'\{.*"ids_core":\{.*\}\}\n'
ADAPTED = MODEL._replace(ending="-adapted.ids", if_taken="number")
REPORT = Kind(
    "a report", "-report.html", starts_with(rb"(?s)\s*<!doctype.*<title>.*Detector report")
)
VERDICTS = Kind(
    "a file of verdicts", "-verdicts.csv", starts_with(_CSV_VERDICTS + b"|" + _JSON_VERDICTS)
)
SUGGESTIONS = Kind("a file of suggestions without labels", "-to-label.csv", _is_unfilled, "number")


class MissingInput(ValueError):
    """An input does not exist. A notebook shows the message alone, without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def existing(name: str | os.PathLike[str]) -> Path:
    """The path of an input. If there is none, the error says where it was looked for."""
    if not (path := Path(name).expanduser()).exists():
        where = "" if path.is_absolute() else f" in {Path.cwd()}"
        raise MissingInput(f"{name}: there is no such file or folder{where}. Check the path.")
    return path


def output_path(
    given: OptionalPath,
    kind: Kind,
    data: OptionalPath,
    folder: Path = FOLDER,
    keep: Iterable[OptionalPath] = (),
) -> Path:
    """The path to write to. It is `given`, if that names a file.

    Otherwise the file is named after `data`, and lies in the folder `given` or in `folder`. It
    raises ValueError if the path cannot be written, is `data` or a file of `keep`, or holds
    something that may not be replaced.
    """
    path = Path(given or folder).expanduser()
    if not given or path.is_dir() or str(given).endswith(("/", os.sep)):
        path = default_path(kind, data, path)
        if kind.if_taken == "number":
            path = first_free(path)
        elif kind.if_taken == "refuse" and path.exists():
            raise ValueError(
                f"{path} exists. To replace it, name it with {option('model', str(path))}, or "
                "else name another file."
            )
    if any(_same(path, Path(other).expanduser()) for other in filter(None, (data, *keep))):
        raise ValueError(f"{path} would replace a file that this run needs. Name another.")
    check_replaceable(path, kind)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ValueError(f"{path} cannot be written ({error.strerror}). Name another.") from None
    return path


def default_path(kind: Kind, data: OptionalPath, folder: Path) -> Path:
    name = Path(data or "example").expanduser().absolute().name
    return folder / (Path(name.removesuffix(".gz").removesuffix(".zip")).stem + kind.ending)


@contextmanager
def removing_old_reports(
    model: Path, say: Callable[[str], None], new_report: Path | None = None
) -> Iterator[None]:
    """If the block writes `model`, delete the reports beside it that describe an earlier one.

    Those have the model's name, or quote the hash of the file that was replaced.
    """
    own = default_path(REPORT, model, model.parent)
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
