from .in_process import Federation as Federation
from .in_process import fit_fltrelm as fit_fltrelm
from .in_process import fit_pooled as fit_pooled
