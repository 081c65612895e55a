"""A Sphinx extension: the menu, grouped by part, and links between a part's docs and notebooks."""

from html import escape
from typing import Any, NamedTuple

from docutils import nodes
from sphinx.application import Sphinx


class Part(NamedTuple):
    title: str
    docs: tuple[str, ...]


# The first digit of a notebook's name is its part's place in this list.
PARTS = (
    Part("Start", ("docs/replication", "data/README", "docs/notebooks")),
    Part("Multiple-kernel ELM", ("docs/mkelm",)),
    Part("Federated transfer ELM", ("docs/fltrelm", "docs/federation")),
    Part("Bayesian search for a DNN", ("docs/dnn",)),
    Part("Across the papers", ("docs/comparison", "docs/adaptation", "docs/drift")),
    Part(
        "Your own flows",
        ("docs/command", "docs/your-flows", "docs/reading"),
    ),
    Part("Speed", ("docs/performance", "docs/clusters")),
)
OTHER_PAGES = "Reference"


def setup(app: Sphinx) -> None:
    app.connect("source-read", _add_menu)
    # This comes before Sphinx collects the titles.
    app.connect("doctree-read", _number_title, priority=400)
    app.connect("html-page-context", _add_links_within_part)


def _number(page: str) -> str:
    """A notebook's number, such as "12", or "" for a page of the docs."""
    return page.removeprefix("notebooks/")[:2] if page.startswith("notebooks/") else ""


def _groups(app: Sphinx) -> dict[str, list[str]]:
    """Each part's notebooks and then its docs. The last group has the pages of no part."""
    pages = sorted(app.env.found_docs - {app.config.root_doc})
    groups = {
        title: [page for page in pages if _number(page).startswith(str(digit))]
        + [page for page in docs if page in pages]
        for digit, (title, docs) in enumerate(PARTS)
    }
    return groups | {OTHER_PAGES: sorted(set(pages).difference(*groups.values()))}


def _add_menu(app: Sphinx, page: str, source: list[str]) -> None:
    """Append the table of contents to the README, where GitHub would show it as code."""
    if page == app.config.root_doc:
        for title, pages in _groups(app).items():
            lines = ["", "", "```{toctree}", ":hidden:", f":caption: {title}", "", *pages, "```"]
            source[0] += "\n".join(lines) if pages else ""


def _number_title(app: Sphinx, page: nodes.document) -> None:
    """Start a notebook's title with its number, by which the other pages refer to it."""
    if (number := _number(app.env.docname)) and (title := page.next_node(nodes.title)):
        title.insert(0, nodes.Text(f"{number} · "))


def _add_links_within_part(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    """Under the title, link a notebook to its part's docs, and a docs page to its notebooks."""
    groups = _groups(app)
    part = next((title for title, pages in groups.items() if page in pages), OTHER_PAGES)
    links = []
    for other in groups[part]:
        if bool(_number(other)) != bool(_number(page)):
            title = escape(app.env.titles[other].astext())
            links.append(f'<li><a href="{context["pathto"](other)}">{title}</a></li>')
    if links and part != OTHER_PAGES:
        label = "The docs for this notebook" if _number(page) else "The notebooks for this page"
        box = f'<nav class="related"><p>{label}</p><ul>{"".join(links)}</ul></nav>'
        context["body"] = context["body"].replace("</h1>", f"</h1>\n{box}", 1)
