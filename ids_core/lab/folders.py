"""The project's folders. They are found from the package, so the working folder does not matter."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A package that was installed from a wheel has no checkout around it.
ROOT = PACKAGE.parent if (PACKAGE.parent / "notebooks").is_dir() else Path.cwd()
BUILD = ROOT / "build"

# These are relative: to ROOT for committed files, and to a run's own folder for what it writes.
NOTEBOOKS = Path("notebooks")
RESULTS = Path("data/results")
PROVENANCE = RESULTS / "provenance"
FIGURES = Path("figures")
PUBLISHED = Path("data/published")
