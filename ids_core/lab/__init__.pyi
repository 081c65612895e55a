from . import plots as plots
from .experiment import Experiment as Experiment
from .tables import duration as duration
from .tables import mean_sd as mean_sd
from .tables import say as say
from .tables import show as show
