"""`Detector`: training on a user's flows, the threshold, verdicts and the model file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
