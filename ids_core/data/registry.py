"""The public data sets: each file's place in the data folder, its hash and its mirrors."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class RemoteFile:
    path: str
    sha256: str
    mirrors: tuple[str, ...] = ()  # empty if the publisher gives the file out on request
    # These are passed to `read_flows`, for a file where it cannot infer them.
    label: str | None = None
    normal: str | int | None = None


def _github(repository: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{quote(path)}"


def _nsl_kdd(name: str, sha256: str) -> RemoteFile:
    mirrors = (
        _github("jmnwong/NSL-KDD-Dataset", "9d544d0eb9b87d7e2f43ff65733bdb644631d12f", name),
        _github("HoaNP/NSL-KDD-DataSet", "5d61d4a211279b2eeb6272c678e0d3935e0cd58c", name),
    )
    return RemoteFile(f"nsl-kdd/{name}", sha256, mirrors)


def _kyoto_sample(name: str, sha256: str) -> RemoteFile:
    commit = "0c46eff755e7d015242390a7bd7e9ae00ecf2f5c"
    mirror = _github("Rinqer0203/TrafficClassifierSVM", commit, name)
    return RemoteFile(f"kyoto/{name}", sha256, (mirror,))


def _unsw(name: str, sha256: str) -> RemoteFile:
    commit = "44bbd02b9e70f74dd915218d5eb702f125341ffc"
    mirror = _github("Nir-J/ML-Projects", commit, f"UNSW-Network_Packet_Classification/{name}")
    return RemoteFile(f"unsw-nb15/{name}", sha256, (mirror,))


def _netflow(network: str, client: str, sha256: str) -> RemoteFile:
    name, commit = f"NF-{network}-V2_test.parquet", "6938d219134e23a1ba415098a748dd99fb67ad91"
    path = f"datasets/pre-processed/train-test/{client}/{name}"
    return RemoteFile(f"netflow/{name}", sha256, (_github("mochaeng/PhoenixFL", commit, path),))


def _luflow(day: str, sha256: str) -> RemoteFile:
    year, month, _ = day.split(".")
    commit = "db7847140f3ca4d6468ce3045b5b62abc92df980"
    mirror = _github("ruzzzzz/LUFlow", commit, f"{year}/{month}/{day}.zip")
    return RemoteFile(f"luflow/{day}.zip", sha256, (mirror,))


DATASETS: dict[str, dict[str, RemoteFile]] = {
    "nsl-kdd": {
        "train": _nsl_kdd(
            "KDDTrain+.txt", "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95"
        ),
        "train-20": _nsl_kdd(
            "KDDTrain+_20Percent.txt",
            "7ea86479faab5ca2190b7f18b4982fb058ce5bf2b46e0e1017d0d9ef90f9c16e",
        ),
        "test": _nsl_kdd(
            "KDDTest+.txt", "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84"
        ),
        "test-21": _nsl_kdd(
            "KDDTest-21.txt", "746993ac9e25868827cacf09eab450050a2a1056e1ce48a1ad39f5dc801d531d"
        ),
    },
    "kdd99": {
        "train": RemoteFile(
            "kdd99/kddcup.data_10_percent.gz",
            "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
            (
                "https://ndownloader.figshare.com/files/5976042",
                _github(
                    "HamzaFarooqi200/Intrusion-Detection-System-by-ML",
                    "f9ef67a5826c75dc6f13a45f144adf212e986467",
                    "kddcup.data_10_percent.gz",
                ),
            ),
        ),
        "test": RemoteFile(
            "kdd99/corrected.gz",
            "abd8165508378859b07e38537271f0ebf8a4d7319f643188cd7361e939a05c43",
            (
                _github(
                    "systematic-chaos/kdd99cup",
                    "d770d130de56dcf1473422f130260559bd2cbc84",
                    "DATA/corrected.gz",
                ),
                "http://kdd.ics.uci.edu/databases/kddcup99/corrected.gz",
            ),
        ),
        "full": RemoteFile(
            "kdd99/kddcup.data.gz",
            "3b6c942aa0356c0ca35b7b595a26c89d343652c9db428893e7494f837b274292",
            ("https://ndownloader.figshare.com/files/5976045",),
        ),
    },
    "kyoto": {
        "2006-11-01": RemoteFile(
            "kyoto/20061101.txt",
            "89e6d627dc2f96bd521ef8f26bb09fbbaa02a1a1c3cc999cd95e48b50ab512e4",
            (
                _github(
                    "PVorontsov/CS4331-Project3",
                    "efc8488cf0ce4cadaeee84f0086d25520c1f4a09",
                    "Data/Raw/20061101.txt",
                ),
            ),
        ),
        "2015-01": _kyoto_sample(
            "201501_sampled.txt", "07bcf058e0b76f2f6a6abf63bb080b5259374bed79c5c762e05e26176b516638"
        ),
        "2015-02": _kyoto_sample(
            "201502_sampled.txt", "aedb9df6dd2b95c519bbf9ccbcb95354f5ad46c995b772ea1b4c1e898255c4b6"
        ),
    },
    "unsw-nb15": {
        "train": _unsw(
            "UNSW_NB15_training-set.csv",
            "bec7dd5ec88dc2a0ccc7a07879d338395ed7421750f675fd0339e07dfe0648fa",
        ),
        "test": _unsw(
            "UNSW_NB15_testing-set.csv",
            "734fe6642edf758f7c94d7d9149426b49d202fe8e7bf0bef47392489c3c0a559",
        ),
    },
    "cic-ids2017": {
        "sample": RemoteFile(
            "cic-ids2017/cicids2017_sample.csv",
            "a6fc745dfe8d5a2f95202f99428045e49fc262026a04fbe086edb4e9fd628221",
            (
                _github(
                    "Dicotomico23/hif-cicids2017",
                    "5b13b31c0e63b9715f2d5fde6e2ae29f805584b4",
                    "data/sample/cicids2017_sample.csv",
                ),
            ),
        ),
    },
    "iot23": {
        "34-1": RemoteFile(
            "iot23/CTU-IoT-Malware-Capture-34-1.conn.log.labeled",
            "7d1d052835439d77dae246b588d7628813bbdef21fdf3b323f4b3eb2c61ef146",
            (
                _github(
                    "sinanw/ml-classification-malicious-network-traffic",
                    "e0db1d06aad38e2e803daec131b9fa9b642c1d98",
                    "data/raw/conn.log.labeled",
                ),
            ),
        ),
    },
    "netflow": {
        "ton-iot": _netflow(
            "TON-IOT",
            "client-1: ToN",
            "b4986eb23208f91dd4e800f05e18740849f74c8b05766c6677ab77cbb19ff404",
        ),
        "bot-iot": _netflow(
            "BOT-IOT",
            "client-2: BoT",
            "7556da7eebff63a43cf80277c2c6af653034ab33ee5da30be99ff907d91f8dca",
        ),
        "unsw-nb15": _netflow(
            "UNSW-NB15",
            "client-3: UNSW",
            "3d5a8882c4d5355c0286b7eddaa45d9a6f0ae77a8feaa3c1dc6ce81248a9f7ca",
        ),
        "cse-cic-ids2018": _netflow(
            "CSE-CIC-IDS2018",
            "client-4: CSE",
            "80ac8892316d507b038000c703fe99526ee576f07a7ac44b4dce8d1625230682",
        ),
    },
    "luflow": {
        "2020-07-08": _luflow(
            "2020.07.08", "93d8f0416079863c36241a29bb25cbdc373924a9eab905c2a25f9dac35bc460a"
        ),
        "2020-07-09": _luflow(
            "2020.07.09", "709197f30e3a7688afc44279e1cd708fb910281ebc1eefa6898b835c844c4d0c"
        ),
        "2020-09-09": _luflow(
            "2020.09.09", "a0d24a6237d941d9ca40fa72b0d9650c0b6187ef9473ab6c055a9ec2adb0585e"
        ),
        "2020-12-17": _luflow(
            "2020.12.17", "3211d72ce2c3dbc174729b8aeb50392f84d70ee9cdb0accea1a6cf4ff599d8ed"
        ),
        "2020-12-21": _luflow(
            "2020.12.21", "4345cc20289623a0131074f28a114d921bf8d897ea9ef983e586144e8711d1a0"
        ),
        "2021-01-05": _luflow(
            "2021.01.05", "b7738994b62ce066316a52553c261e2652565ba94ea01dc3cbb9f1ae213f7523"
        ),
    },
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
