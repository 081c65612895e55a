"""Finds a public file in the data folder, and downloads it if it is not there."""

import os
from pathlib import Path

import pooch

from ids_core._utils.files import atomic_path
from ids_core.data.registry import RemoteFile

_CHECKOUT = Path(__file__).parents[2]
_TIMEOUT_SECONDS = 20


class DataUnavailable(ValueError):
    """A public file is not on disk and could not be fetched."""


def data_folder() -> Path:
    """Return IDS_DATA_DIR if it is set, else data/raw in a checkout, else the user's cache."""
    if chosen := os.environ.get("IDS_DATA_DIR"):
        folder = Path(chosen).expanduser().absolute()
        if not folder.is_dir():
            raise ValueError(
                f"IDS_DATA_DIR names {folder}, which is not a folder: "
                "create it, correct the path or unset the variable."
            )
        return folder
    if (_CHECKOUT / "pyproject.toml").is_file():
        return _CHECKOUT / "data" / "raw"
    return Path(pooch.os_cache("ids-core"))


def fetch(file: RemoteFile) -> Path:
    """Return the path of the verified file. A file that is already there is never changed."""
    target = data_folder() / file.path
    if not target.exists() and not target.is_symlink():
        _download(file, target)
    elif not target.is_file() or pooch.file_hash(str(target)) != file.sha256:
        raise ValueError(
            f"{target} is not the published file, whose sha256 is {file.sha256}. It was left as "
            "it is. Move it away, and run again to fetch the right one or learn where to put it. "
            "To read your own version, use read_flows."
        )
    return target


def _download(file: RemoteFile, target: Path) -> None:
    elsewhere = f"or set IDS_DATA_DIR to a folder that holds {file.path}."
    if not file.mirrors:
        raise DataUnavailable(
            f"{target.name} is missing, and has no download address. Save it as {target}, "
            + elsewhere
        )
    failures = []
    if os.environ.get("IDS_OFFLINE", "") not in ("", "0"):
        failures.append("IDS_OFFLINE forbids downloads")
    else:
        for url in file.mirrors:
            try:
                return _download_from(url, file.sha256, target)
            except (OSError, ValueError) as error:  # These include the errors of `requests`.
                failures.append(f"{url}: {getattr(error, 'strerror', None) or _status(error)}")
    raise DataUnavailable(
        f"{target.name} is missing and could not be fetched ({'; '.join(failures)}). Download "
        f"{' or '.join(file.mirrors)} and save it as {target}, {elsewhere}"
    )


def _download_from(url: str, sha256: str, target: Path) -> None:
    # `pooch.retrieve` would log the path into a notebook's output, and would make a file that only
    # its owner can read.
    with atomic_path(target) as partial:
        pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS)(url, partial, None)
        if pooch.file_hash(str(partial)) != sha256:
            raise OSError(0, "it sent a file with the wrong sha256")
        if target.exists() and pooch.file_hash(str(target)) != sha256:
            raise FileExistsError(0, "a different file was saved there during the download")


def _status(error: Exception) -> str:
    response = getattr(error, "response", None)
    return type(error).__name__ if response is None else f"HTTP {response.status_code}"
