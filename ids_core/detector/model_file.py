"""The model file: a skops archive with a version number, which may hold only listed types.

skops stores an object as JSON and NumPy arrays. On loading it builds only scikit-learn's
estimators and the types listed here, so a file cannot name code for us to run.
"""

import io
import json
import os
import re
import zipfile
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import sklearn

from ids_core import __version__
from ids_core._utils.files import HEADER, atomic_path
from ids_core.detector.upgrade import estimators_in, keep_bagging_votes, with_present_paths

# Raise VERSION when an older release would give wrong results from a new file, as when a model
# gains a score. Old files lack the new attributes: see `upgrade`.
VERSION = 5
MAX_UNPACKED_BYTES = 4 * 2**30  # the default detector has about 4 million
TRAINING_SUMS = ("gram_", "moments_")
# Estimators keep rows of their training data under these names.
STORED_FLOWS = ("centers_", "exempt_", "support_vectors_", "_fit_X", "X_", "X_train_", "X_fit_")
OPTIMIZER_PARAMETERS = {"MKELMClassifier": "optimizer", "MetaheuristicSelector": "method"}

ALLOWED = (
    "ids_core.features.encoding.FlowEncoder",
    "ids_core.detector.detector.Detector",
    "ids_core.detector.adaptation.Correction",
    "ids_core.detector.upgrade.Version4Correction",
    "ids_core.dnn.classifier.DNNClassifier",
    "ids_core.elm.autoencoder.ELMAutoencoder",
    "ids_core.elm.basic.ELMClassifier",
    "ids_core.elm.basic.ELMRegressor",
    "ids_core.elm.kernel.KELMClassifier",
    "ids_core.elm.kernel.KELMRegressor",
    "ids_core.elm.leaf.LeafELMClassifier",
    "ids_core.elm.multikernel.MKELMClassifier",
    "ids_core.elm.transfer.TransferELMClassifier",
    "ids_core.detector.novelty.NoveltyModel",
    "ids_core.features.selection.ReliefF",
    "ids_core.features.selection.MetaheuristicSelector",
    "ids_core.federated.trees.SharedTreesELM",
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "numpy.dtype",
    # The parts of scikit-learn's classifiers that skops leaves to its user to allow.
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels.ConstantKernel",
    "sklearn.gaussian_process.kernels.Product",
    "sklearn.gaussian_process.kernels.RBF",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.multiclass._ConstantPredictor",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
)


def save_model(model: Any, path: str | os.PathLike[str], *, keep_sums: bool = False) -> None:
    """Write a fitted estimator, pipeline or detector, replacing `path` in one step.

    An ELM's HᵀH and HᵀT are most of its size, and only further training needs them. They are
    left out unless `keep_sums` is set. Of a user's own optimiser only the name is kept, since
    scoring does not need it. A model that `load_model` would refuse is not written. The file of a
    model that holds flows, such as a KELM, is readable by its owner alone.
    """
    # Importing skops takes seconds: it loads all of scikit-learn, and with that Dask.
    import skops.io
    from skops.io.exceptions import UnsupportedTypeException

    model = deepcopy(model)
    for estimator in estimators_in(model, set()):
        for name in () if keep_sums else TRAINING_SUMS:
            vars(estimator).pop(name, None)
        parameter = OPTIMIZER_PARAMETERS.get(type(estimator).__name__)
        if parameter and not isinstance(own := getattr(estimator, parameter), str):
            setattr(estimator, parameter, f"<{getattr(own, '__name__', type(own).__name__)}>")
    try:
        content = io.BytesIO(skops.io.dumps(model, compression=zipfile.ZIP_DEFLATED))
    except UnsupportedTypeException as error:
        raise ValueError(f"This model cannot be saved. {error}") from None
    if foreign := set(skops.io.get_untrusted_types(data=content.getvalue())) - set(ALLOWED):
        raise ValueError(
            f"A model file cannot hold {', '.join(sorted(foreign))}, because loading it would run "
            "code. Use the estimators of ids_core, scikit-learn or LightGBM."
        )
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr(HEADER, json.dumps({"version": VERSION, "ids_core": __version__}))
    private = any(map(_holds_flows, estimators_in(model, set())))
    with atomic_path(path, private=private) as temporary:
        temporary.write_bytes(content.getbuffer())


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read what `save_model` wrote. A damaged, foreign or newer file raises ValueError."""
    import skops.io
    from skops.io.exceptions import UntrustedTypesFoundException

    file = Path(path)
    if not file.is_file():
        raise ValueError(f"There is no model file at {file}.")
    damaged = f"{file} is damaged, or is not an ids-core model. Copy it again, or train again."
    with file.open("rb") as stream:
        # Broken bytes can raise almost anything inside zipfile, json, NumPy or skops.
        try:
            with zipfile.ZipFile(stream) as archive:
                size = sum(member.file_size for member in archive.infolist())
                header = json.loads(archive.read(HEADER)) if size <= MAX_UNPACKED_BYTES else {}
                version = int(header["version"])
                content: Any = with_present_paths(archive) if version < 5 else stream
            if version <= VERSION:
                model = skops.io.load(content, trusted=list(ALLOWED))
                return keep_bagging_votes(model) if version < 5 else model
        except UntrustedTypesFoundException as error:
            foreign = set(skops.io.get_untrusted_types(file=content)) - set(ALLOWED)
            cause = all(name.startswith("sklearn.") for name in foreign) and _other_version(file)
            refusal = f"{file} was refused, and nothing in it was run. {error}"
            raise ValueError(cause or refusal) from None
        except Exception as error:
            if isinstance(error, ImportError) and not str(error.name).startswith("sklearn."):
                raise ValueError(f"{file} needs the package {error.name}: install it.") from None
            raise ValueError(_other_version(file) or damaged) from error
    raise ValueError(
        f"{file} is a version-{version} model file, from a newer ids-core; this one "
        f"({__version__}) reads up to version {VERSION}. Upgrade ids-core."
    )


def _holds_flows(estimator: Any) -> bool:
    own = vars(estimator)
    return "component_indices_" in own or any(own.get(name) is not None for name in STORED_FLOWS)


def _other_version(file: Path) -> str:
    """A message if the file was written with another scikit-learn, and otherwise ""."""
    with suppress(Exception), zipfile.ZipFile(file) as archive, archive.open("schema.json") as text:
        found = re.search(rb'"_sklearn_version":[^}]*?"\\"([\w.+]+)', text.read(MAX_UNPACKED_BYTES))
        if found and (theirs := found[1].decode()) != sklearn.__version__:
            return (
                f"{file} was saved with scikit-learn {theirs}, and version {sklearn.__version__} "
                "cannot read it. Install that version, or train again."
            )
    return ""
