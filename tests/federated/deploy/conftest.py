import shutil
from importlib.util import find_spec

import pytest

from ids_core.data.simulate import simulate_dataset


def pytest_runtest_setup():
    if not (find_spec("flwr") and find_spec("tenseal")):
        pytest.skip("needs the flower extra")


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    from ids_core.federated.demo import prepare

    root, local = tmp_path_factory.mktemp("prepared"), simulate_dataset("nsl-kdd", "test", 600)
    parties = {name: local.take(range(k, 600, 3)) for k, name in enumerate("abc")}
    prepare(root, simulate_dataset("nsl-kdd", "train", 600), parties, n_hidden=30)
    return root


@pytest.fixture
def root(prepared, tmp_path):
    """The folders of an aggregator and of the parties a, b and c, under an awkward name."""
    return shutil.copytree(prepared, tmp_path / "it's a federation")
