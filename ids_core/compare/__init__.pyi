from .board import leaderboard as leaderboard
from .entrants import Entrant as Entrant
from .entrants import standard_entrants as standard_entrants
from .optimizers import OptimizerStudy as OptimizerStudy
from .optimizers import compare_optimizers as compare_optimizers
from .public import public_tasks as public_tasks
from .tasks import Task as Task
