from .entrants import Entrant as Entrant
from .entrants import standard_entrants as standard_entrants
from .optimizers import OptimizerStudy as OptimizerStudy
from .optimizers import compare_optimizers as compare_optimizers
from .runner import leaderboard as leaderboard
from .tasks import Task as Task
from .tasks import public_tasks as public_tasks
