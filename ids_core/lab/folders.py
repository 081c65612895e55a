"""Where things are. Paths hang on the checkout, so that the working folder does not matter."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE.parent if (PACKAGE.parent / "notebooks").is_dir() else Path.cwd()
BUILD = ROOT / "build"

# Under the checkout for what is committed, and under a run's own folder for what it writes.
NOTEBOOKS = Path("notebooks")
RESULTS = Path("data/results")
PROVENANCE = RESULTS / "provenance"
FIGURES = Path("figures")
PUBLISHED = Path("data/published")
