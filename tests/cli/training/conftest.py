from tests.detector.training.conftest import flows  # noqa: F401
