"""Where a run on the user's flows writes, settled before the work starts."""

import json
import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ids_core._utils.files import atomic_paths

FOLDER = Path("output")
MODEL, REPORT, VERDICTS = ".ids", "-report.html", "-verdicts.csv"
STAGED = "IDS_STAGED_FILES"

Given = str | os.PathLike[str] | None


def output_path(
    given: Given, ending: str, data: Given, folder: Path = FOLDER, keep: Iterable[Given] = ()
) -> Path:
    """The file `given`; or one named after `data`, in the folder `given` or else in `folder`.

    It is refused if it cannot be written, or would replace `data` or a file of `keep`.
    """
    source = Path(data or "example").expanduser().absolute()
    stem = Path(source.name.removesuffix(".gz").removesuffix(".zip")).stem
    path = Path(given or folder).expanduser()
    if not given or path.is_dir() or str(given).endswith(("/", os.sep)):
        path /= stem + ending
    for other in filter(None, (data, *keep)):
        if _same(path, Path(other).expanduser()):
            raise ValueError(f"{path} would replace a file that this run needs. Name another.")
    if ending == MODEL and path.is_file() and not _is_model(path):
        raise ValueError(f"{path} exists and is not a model file. Name another, or delete it.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ValueError(f"{path} cannot be written ({error.strerror}). Name another.") from None
    return path


@contextmanager
def staging(*paths: Path) -> Iterator[None]:
    """Have `staged` give temporary files for `paths`, which all replace them after the block.

    It holds in child processes too, so a kernel that is killed has changed none of the paths.
    """
    with atomic_paths(*paths) as temporaries:
        os.environ[STAGED] = json.dumps(
            dict(zip(map(str, paths), map(str, temporaries), strict=True))
        )
        try:
            yield
        finally:
            del os.environ[STAGED]


def staged(path: Path) -> Path:
    """Where to write `path`: a temporary file under `make train` or `make detect`, else itself."""
    return Path(json.loads(os.environ.get(STAGED, "{}")).get(str(path), path))


def _same(one: Path, other: Path) -> bool:
    both_exist = one.exists() and other.exists()
    return one.samefile(other) if both_exist else one.resolve() == other.resolve()


def _is_model(path: Path) -> bool:
    """Damaged models count too, by their name, so that training again can replace them."""
    return path.suffix == MODEL or (
        zipfile.is_zipfile(path) and zipfile.Path(path, "ids-core.json").exists()
    )
