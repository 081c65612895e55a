"""The public data sets: their files, hashes and mirrors, and how they are fetched and loaded.

`python -m ids_core.data.datasets` fetches them all.
"""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pooch

from ids_core._utils.files import atomic_path
from ids_core.data.flows import Flows
from ids_core.io.formats import KYOTO, KYOTO_DETECTORS
from ids_core.io.read import read_flows

_CHECKOUT = Path(__file__).parents[2]
_GITHUB = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 20


class DataUnavailable(ValueError):
    """A public file is not on disk and could not be fetched."""


@dataclass(frozen=True)
class RemoteFile:
    path: str
    sha256: str
    mirrors: tuple[str, ...] = ()  # empty if the publisher gives the file out on request
    # These are passed to `read_flows`, for a file where it cannot infer them.
    label: str | None = None
    normal: str | int | None = None


def _files(folder: str, table: str, *mirrors: str) -> dict[str, RemoteFile]:
    """Read a table of splits, paths and hashes. A mirror is a folder of a commit on GitHub."""
    cells, files = table.split(), {}
    for split, path, sha256 in zip(cells[::3], cells[1::3], cells[2::3], strict=True):
        urls = tuple(f"{_GITHUB}/{mirror}/{path.replace('+', '%2B')}" for mirror in mirrors)
        files[split] = RemoteFile(f"{folder}/{Path(path).name}", sha256, urls)
    return files


DATASETS: dict[str, dict[str, RemoteFile]] = {
    "nsl-kdd": _files(
        "nsl-kdd",
        """
        train KDDTrain+.txt 1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95
        train-20 KDDTrain+_20Percent.txt
            7ea86479faab5ca2190b7f18b4982fb058ce5bf2b46e0e1017d0d9ef90f9c16e
        test KDDTest+.txt fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84
        test-21 KDDTest-21.txt 746993ac9e25868827cacf09eab450050a2a1056e1ce48a1ad39f5dc801d531d
        """,
        "jmnwong/NSL-KDD-Dataset/9d544d0eb9b87d7e2f43ff65733bdb644631d12f",
        "HoaNP/NSL-KDD-DataSet/5d61d4a211279b2eeb6272c678e0d3935e0cd58c",
    ),
    "kdd99": {
        "train": RemoteFile(
            "kdd99/kddcup.data_10_percent.gz",
            "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
            (
                "https://ndownloader.figshare.com/files/5976042",
                f"{_GITHUB}/HamzaFarooqi200/Intrusion-Detection-System-by-ML/"
                "f9ef67a5826c75dc6f13a45f144adf212e986467/kddcup.data_10_percent.gz",
            ),
        ),
        "test": RemoteFile(
            "kdd99/corrected.gz",
            "abd8165508378859b07e38537271f0ebf8a4d7319f643188cd7361e939a05c43",
            (
                f"{_GITHUB}/systematic-chaos/kdd99cup/"
                "d770d130de56dcf1473422f130260559bd2cbc84/DATA/corrected.gz",
                "http://kdd.ics.uci.edu/databases/kddcup99/corrected.gz",
            ),
        ),
        "full": RemoteFile(
            "kdd99/kddcup.data.gz",
            "3b6c942aa0356c0ca35b7b595a26c89d343652c9db428893e7494f837b274292",
            ("https://ndownloader.figshare.com/files/5976045",),
        ),
    },
    "kyoto": _files(
        "kyoto",
        """
        2006-11-01 20061101.txt 89e6d627dc2f96bd521ef8f26bb09fbbaa02a1a1c3cc999cd95e48b50ab512e4
        """,
        "PVorontsov/CS4331-Project3/efc8488cf0ce4cadaeee84f0086d25520c1f4a09/Data/Raw",
    )
    | _files(
        "kyoto",
        """
        2015-01 201501_sampled.txt 07bcf058e0b76f2f6a6abf63bb080b5259374bed79c5c762e05e26176b516638
        2015-02 201502_sampled.txt aedb9df6dd2b95c519bbf9ccbcb95354f5ad46c995b772ea1b4c1e898255c4b6
        """,
        "Rinqer0203/TrafficClassifierSVM/0c46eff755e7d015242390a7bd7e9ae00ecf2f5c",
    ),
    "unsw-nb15": _files(
        "unsw-nb15",
        """
        train UNSW_NB15_training-set.csv
            bec7dd5ec88dc2a0ccc7a07879d338395ed7421750f675fd0339e07dfe0648fa
        test UNSW_NB15_testing-set.csv
            734fe6642edf758f7c94d7d9149426b49d202fe8e7bf0bef47392489c3c0a559
        """,
        "Nir-J/ML-Projects/44bbd02b9e70f74dd915218d5eb702f125341ffc/UNSW-Network_Packet_Classification",
    ),
    "cic-ids2017": _files(
        "cic-ids2017",
        """
        sample data/sample/cicids2017_sample.csv
            a6fc745dfe8d5a2f95202f99428045e49fc262026a04fbe086edb4e9fd628221
        """,
        "Dicotomico23/hif-cicids2017/5b13b31c0e63b9715f2d5fde6e2ae29f805584b4",
    ),
    "iot23": {
        "34-1": RemoteFile(
            "iot23/CTU-IoT-Malware-Capture-34-1.conn.log.labeled",
            "7d1d052835439d77dae246b588d7628813bbdef21fdf3b323f4b3eb2c61ef146",
            (
                f"{_GITHUB}/sinanw/ml-classification-malicious-network-traffic/"
                "e0db1d06aad38e2e803daec131b9fa9b642c1d98/data/raw/conn.log.labeled",
            ),
        )
    },
    "netflow": _files(
        "netflow",
        """
        ton-iot client-1%3A%20ToN/NF-TON-IOT-V2_test.parquet
            b4986eb23208f91dd4e800f05e18740849f74c8b05766c6677ab77cbb19ff404
        bot-iot client-2%3A%20BoT/NF-BOT-IOT-V2_test.parquet
            7556da7eebff63a43cf80277c2c6af653034ab33ee5da30be99ff907d91f8dca
        unsw-nb15 client-3%3A%20UNSW/NF-UNSW-NB15-V2_test.parquet
            3d5a8882c4d5355c0286b7eddaa45d9a6f0ae77a8feaa3c1dc6ce81248a9f7ca
        cse-cic-ids2018 client-4%3A%20CSE/NF-CSE-CIC-IDS2018-V2_test.parquet
            80ac8892316d507b038000c703fe99526ee576f07a7ac44b4dce8d1625230682
        """,
        "mochaeng/PhoenixFL/6938d219134e23a1ba415098a748dd99fb67ad91/datasets/pre-processed/train-test",
    ),
    "luflow": _files(
        "luflow",
        """
        2020-07-08 2020/07/2020.07.08.zip
            93d8f0416079863c36241a29bb25cbdc373924a9eab905c2a25f9dac35bc460a
        2020-07-09 2020/07/2020.07.09.zip
            709197f30e3a7688afc44279e1cd708fb910281ebc1eefa6898b835c844c4d0c
        2020-09-09 2020/09/2020.09.09.zip
            a0d24a6237d941d9ca40fa72b0d9650c0b6187ef9473ab6c055a9ec2adb0585e
        2020-12-17 2020/12/2020.12.17.zip
            3211d72ce2c3dbc174729b8aeb50392f84d70ee9cdb0accea1a6cf4ff599d8ed
        2020-12-21 2020/12/2020.12.21.zip
            4345cc20289623a0131074f28a114d921bf8d897ea9ef983e586144e8711d1a0
        2021-01-05 2021/01/2021.01.05.zip
            b7738994b62ce066316a52553c261e2652565ba94ea01dc3cbb9f1ae213f7523
        """,
        "ruzzzzz/LUFlow/db7847140f3ca4d6468ce3045b5b62abc92df980",
    ),
}
# No notebook needs these, so `make data` leaves them until `load_dataset` asks.
ON_DEMAND = {("kdd99", "full"), ("unsw-nb15", "train")}


def remote_file(name: str, split: str) -> RemoteFile:
    """Return a split's file. For an unknown name, raise an error that lists the choices."""
    if name not in DATASETS:
        raise ValueError(f"There is no data set {name!r}: choose from {', '.join(DATASETS)}.")
    if split not in DATASETS[name]:
        raise ValueError(f"{name} has no split {split!r}: choose from {', '.join(DATASETS[name])}.")
    return DATASETS[name][split]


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
    is_offline = os.environ.get("IDS_OFFLINE", "") not in ("", "0")
    failures = ["IDS_OFFLINE forbids downloads"] if is_offline else []
    for url in () if is_offline else file.mirrors:
        # `pooch.retrieve` would log the path into a notebook's output, and would make a file that
        # only its owner can read.
        try:
            with atomic_path(target) as partial:
                pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS)(url, partial, None)
                if pooch.file_hash(str(partial)) != file.sha256:
                    raise ValueError("it sent a file with the wrong sha256")
            return
        except (OSError, ValueError) as error:  # These include the errors of `requests`.
            failures.append(f"{url}: {str(error)[:80]}")
    source = " or ".join(file.mirrors) or "it from its publisher"
    cause = "; ".join(failures) if file.mirrors else "it has no download address"
    raise DataUnavailable(
        f"{target.name} is missing and could not be fetched ({cause}). Download {source} and save "
        f"it as {target}, or set IDS_DATA_DIR to a folder that holds {file.path}."
    )


def load_dataset(name: str, split: str, *, detectors: bool = False) -> Flows:
    """Read a public data set, fetching it first if the data folder lacks it.

    Parameters
    ----------
    name, split
        "nsl-kdd": train, train-20, test, test-21. "kdd99": train (the 10% file), test, full.
        "kyoto": 2006-11-01, 2015-01, 2015-02. "unsw-nb15": train, test. "cic-ids2017": sample.
        "iot23": 34-1. "netflow": ton-iot, bot-iot, unsw-nb15, cse-cic-ids2018. "luflow":
        2020-07-08, 2020-07-09, 2020-09-09, 2020-12-17, 2020-12-21, 2021-01-05. LUFlow has
        undetermined rows, which `Flows.determined` leaves out.
    detectors
        Use Kyoto's three detector verdicts as features, as the multiple-kernel paper does. They
        leak the label, so by default they stay in `meta`. No other data set has such columns.

    Raises
    ------
    DataUnavailable
        If the file is absent and cannot be fetched.
    ValueError
        If the file on disk has another hash, or IDS_DATA_DIR is not a folder.
    """
    file = remote_file(name, split)
    flows = read_flows(fetch(file), label=file.label, normal=file.normal)
    if flows.y is None:
        raise ValueError(f"{file.path} has no label column. Register it with `label` and `normal`.")
    return with_detectors(flows) if detectors else flows


def with_detectors(flows: Flows) -> Flows:
    """Move Kyoto's detector verdicts from `meta` to their place among the paper's 18 inputs."""
    if flows.format != KYOTO.name:
        return flows
    verdicts = list(KYOTO_DETECTORS)
    return replace(
        flows,
        X=pd.concat([flows.X.iloc[:, :-1], flows.meta[verdicts], flows.X.iloc[:, -1:]], axis=1),
        meta=flows.meta.drop(columns=verdicts),
        set_aside={name: why for name, why in flows.set_aside.items() if name not in verdicts},
    )


def main() -> None:
    """Fetch and verify every file that the notebooks use, and report all failures at the end."""
    problems = []
    for name, splits in DATASETS.items():
        for split in (s for s in splits if splits[s].mirrors and (name, s) not in ON_DEMAND):
            try:
                print(f"{name} {split}: {fetch(splits[split])}")
            except ValueError as error:
                problems.append(str(error))
    if problems:
        sys.exit("\n".join(dict.fromkeys(problems)))


if __name__ == "__main__":
    main()
