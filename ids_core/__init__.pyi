from .alignment import KernelAlignment as KernelAlignment
from .data.datasets import load_dataset as load_dataset
from .data.encoding import FlowEncoder as FlowEncoder
from .data.flows import Flows as Flows
from .data.read import iter_flows as iter_flows
from .data.read import read_flows as read_flows
from .detector import Detector as Detector
from .elm.basic import ELMClassifier as ELMClassifier
from .elm.kernel import KELMClassifier as KELMClassifier
from .elm.multikernel import MKELMClassifier as MKELMClassifier
from .elm.transfer import TransferELMClassifier as TransferELMClassifier
from .metaheuristics.loop import maximize as maximize
from .novelty import NoveltyModel as NoveltyModel
from .relieff import ReliefF as ReliefF

__version__: str
