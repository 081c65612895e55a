"""Learning-based network intrusion detection: the methods behind the notebooks.

Each name is imported on first use, so that reading a file does not wait for a compiler.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
