from .classifier import DNNClassifier as DNNClassifier
from .sampler import GPSampler as GPSampler
from .search import SearchResult as SearchResult
from .search import bayes_search as bayes_search
from .space import PAPER_SPACE as PAPER_SPACE
from .surrogate import estimate_scores as estimate_scores
