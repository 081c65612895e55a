# Released model files name the class as ids_core.detector.Detector.
from .detector import Detector as Detector
