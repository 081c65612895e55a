from .classifier import DNNClassifier as DNNClassifier
from .sampler import estimate_scores as estimate_scores
from .search import SearchResult as SearchResult
from .search import bayes_search as bayes_search
from .space import PAPER_SPACE as PAPER_SPACE
