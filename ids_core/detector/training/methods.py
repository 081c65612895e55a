"""The path from which notebook 48 imports."""

from ids_core.detector.detector import fit_quietly as fit_quietly
