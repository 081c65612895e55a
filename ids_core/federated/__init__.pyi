from .detector import as_detector as as_detector
from .detector import fit_detectors as fit_detectors
from .in_process import Federation as Federation
from .in_process import fit_fltrelm as fit_fltrelm
from .in_process import fit_pooled as fit_pooled
from .in_process import share_trees as share_trees
