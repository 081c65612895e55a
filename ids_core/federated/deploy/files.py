"""The files of a federation: the names of those in each role's folder, and checks on them."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ids_core._utils.files import atomic_path, check_replaceable, first_free
from ids_core.data.flows import Flows

SECRET_KEY, PUBLIC_KEY = "secret.key", "public.key"
IDENTITY, IDENTITY_PUBLIC, PARTIES = "identity", "identity.pub", "parties"
CERTIFICATE, CERTIFICATE_KEY = "tls.crt", "tls.key"
CLOUD_MODEL, SHARED_MODEL, PERSONAL_MODEL = "cloud.ids", "shared.ids", "personal.ids"
OWN_TREES, DETECTOR = "trees.ids", "detector.ids"
REPORT, FLOWER_LOG = "report.json", "flower.log"


def check_present(folder: Path, *names: str) -> None:
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise ValueError(
            f"{folder} lacks {', '.join(missing)}. docs/federation.md says who makes each file."
        )


def keep_earlier(path: Path, log: Callable[[str], None] = print) -> Path:
    """Copy the model at `path`, if any, to a free name, and return `path` for the new one.

    The user names only the folder, so no model in it may be lost.
    """
    check_replaceable(path)
    if path.exists():
        copy = first_free(path.with_stem(f"{path.stem}-earlier"))
        with atomic_path(copy, private=True) as temporary:
            shutil.copyfile(path, temporary)
        log(f"kept the earlier {path.name} as {copy.name}")
    return path


def training_flows(
    chunks: Iterable[Flows], path: Path, log: Callable[[str], None]
) -> Iterator[Flows]:
    """Yield each chunk of the file at `path`. Skip and count undetermined flows."""
    n_read = n_kept = 0
    for chunk in chunks:
        flows = chunk.determined(warn=False)
        if flows.y is None:
            raise ValueError(f"{path} has no labels. Name their column with --label.")
        n_read, n_kept = n_read + len(chunk), n_kept + len(flows)
        if len(flows):
            yield flows
    if not n_kept:
        raise ValueError(f"Every flow of {path} is undetermined: there is nothing to train on.")
    if n_kept < n_read:
        log(f"left out {n_read - n_kept:,} undetermined flows (neither normal nor attack)")
