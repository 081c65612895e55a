from . import plots as plots
from .experiment import Experiment as Experiment
from .own import OwnExperiment as OwnExperiment
from .tables import duration as duration
from .tables import literal as literal
from .tables import mean_sd as mean_sd
from .tables import say as say
from .tables import show as show
