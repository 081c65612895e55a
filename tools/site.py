"""`make report`: the committed notebooks and the docs as linked pages that need no network."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import jinja2
import nbformat
from bs4 import BeautifulSoup
from nbconvert import HTMLExporter
from pygments.formatters import HtmlFormatter

from ids_core import __version__
from ids_core.lab.folders import BUILD, NOTEBOOKS, ROOT

SITE = BUILD / "report"


class Page(NamedTuple):
    source: Path  # relative to the checkout, as `target` is to the site
    target: Path
    title: str
    body: BeautifulSoup


def write_site(root: Path, site: Path) -> None:
    """Render the checkout's pages into `site`, in the same folders, and copy what they link to."""
    exporter = HTMLExporter(
        template_name="basic", exclude_input_prompt=True, exclude_output_prompt=True
    )
    patterns = ["README.md", f"{NOTEBOOKS}/[0-9]*.ipynb", "docs/*.md", "data/README.md"]
    sources = [path for pattern in patterns for path in sorted(root.glob(pattern))]
    pages = [_render(path, root, exporter) for path in sources]
    targets = {page.source: page.target for page in pages}
    template = jinja2.Template(
        Path(__file__).with_name("site.html").read_text("utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    shutil.rmtree(site, ignore_errors=True)
    for page in pages:
        (site / page.target).parent.mkdir(parents=True, exist_ok=True)
        for linked in _relink(page, targets):
            if not (root / linked).is_file():
                raise ValueError(f"{page.source} links to {linked}, which is not a file.")
            (site / linked).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(root / linked, site / linked)
        html = template.render(
            page=page,
            pages=pages,
            home="../" * (len(page.target.parts) - 1),
            highlighting=HtmlFormatter(style="friendly").get_style_defs(".highlight"),
            version=__version__,
        )
        (site / page.target).write_text(html, "utf-8")


def _render(path: Path, root: Path, exporter: HTMLExporter) -> Page:
    if path.suffix == ".ipynb":
        notebook = nbformat.read(path, 4)
    else:
        cell = nbformat.v4.new_markdown_cell(path.read_text("utf-8"))
        notebook = nbformat.v4.new_notebook(cells=[cell])
    body = BeautifulSoup(exporter.from_notebook_node(notebook)[0], "html.parser")
    for anchor in body.select("a.anchor-link"):
        anchor.decompose()
    for heading in body.select("h1, h2, h3, h4"):  # our links use GitHub's ids for headings
        heading["id"] = re.sub(r"[^\w -]", "", heading.get_text().lower()).replace(" ", "-")
    source = path.relative_to(root)
    target = (
        source.with_name("index.html") if path.stem == "README" else source.with_suffix(".html")
    )
    return Page(source, target, body.h1.get_text() if body.h1 else path.stem, body)


def _relink(page: Page, targets: dict[Path, Path]) -> list[Path]:
    """Point links to pages at their HTML. Return the other files that the page needs."""
    needed = []
    for attribute in ("href", "src"):
        for tag in page.body.select(f"[{attribute}]"):
            url = urlsplit(str(tag[attribute]))
            if url.scheme or not url.path:
                continue
            linked = Path(os.path.normpath(page.source.parent / url.path))
            if linked in targets:
                path = os.path.relpath(targets[linked], page.target.parent)
                tag[attribute] = url._replace(path=path).geturl()
            else:
                needed.append(linked)
    return needed


if __name__ == "__main__":
    write_site(ROOT, SITE)
    print(f"Open {(SITE / 'index.html').relative_to(ROOT)}")
