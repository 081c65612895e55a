from .data.datasets import DataUnavailable as DataUnavailable
from .data.datasets import load_dataset as load_dataset
from .data.flows import Flows as Flows
from .data.simulate import simulate_dataset as simulate_dataset
from .detector.detector import Detector as Detector
from .detector.drift import Drift as Drift
from .detector.model_file import load_model as load_model
from .detector.model_file import save_model as save_model
from .detector.scales import ScaleWarning as ScaleWarning
from .detector.threshold import ThresholdWarning as ThresholdWarning
from .elm.alignment import KernelAlignment as KernelAlignment
from .elm.basic import ELMClassifier as ELMClassifier
from .elm.basic import ELMRegressor as ELMRegressor
from .elm.kernel import KELMClassifier as KELMClassifier
from .elm.kernel import KELMRegressor as KELMRegressor
from .elm.leaf import LeafELMClassifier as LeafELMClassifier
from .elm.multikernel import MKELMClassifier as MKELMClassifier
from .elm.transfer import TransferELMClassifier as TransferELMClassifier
from .features.encoding import FlowEncoder as FlowEncoder
from .features.selection import MetaheuristicSelector as MetaheuristicSelector
from .features.selection import ReliefF as ReliefF
from .io.read import iter_flows as iter_flows
from .io.read import read_flows as read_flows
from .metaheuristics.loop import maximize as maximize
from .metrics import detection_scores as detection_scores

__version__: str
