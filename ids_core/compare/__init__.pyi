from .entrants import Entrant as Entrant
from .tasks import Task as Task
