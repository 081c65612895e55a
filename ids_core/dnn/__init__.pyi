from .classifier import DNNClassifier as DNNClassifier
from .search import SearchResult as SearchResult
from .search import bayes_search as bayes_search
from .space import PAPER_SPACE as PAPER_SPACE
