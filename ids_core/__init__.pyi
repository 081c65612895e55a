from .alignment import KernelAlignment as KernelAlignment
from .data.datasets import load_dataset as load_dataset
from .data.download import DataUnavailable as DataUnavailable
from .data.encoding import FlowEncoder as FlowEncoder
from .data.flows import Flows as Flows
from .data.read import iter_flows as iter_flows
from .data.read import read_flows as read_flows
from .data.simulate import simulate_dataset as simulate_dataset
from .detector import Detector as Detector
from .elm.basic import ELMClassifier as ELMClassifier
from .elm.kernel import KELMClassifier as KELMClassifier
from .elm.leaf import LeafELMClassifier as LeafELMClassifier
from .elm.multikernel import MKELMClassifier as MKELMClassifier
from .elm.transfer import TransferELMClassifier as TransferELMClassifier
from .holdout import ThresholdWarning as ThresholdWarning
from .metaheuristics.loop import maximize as maximize
from .metrics import detection_scores as detection_scores
from .relieff import ReliefF as ReliefF
from .store import load_model as load_model
from .store import save_model as save_model

__version__: str
