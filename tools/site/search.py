"""A Sphinx extension: it puts the text of all pages into one script, which static/search.js reads.

Sphinx's own search leaves out numbers, tells "Nystrom" from "Nyström", and quotes a page by
fetching it, which a browser refuses for a site that is opened as files.
"""

import json
import re
from html import unescape
from typing import Any

from sphinx.application import Sphinx

# The passages of each section, by its id. The first is its heading.
Sections = dict[str, list[str]]
SECTION = re.compile(r'<section [^>]*?id="([^"]*)"[^>]*>')
BLOCK_END = re.compile(r"</(?:h\d|li|pre|summary|p|tr)>")
BETWEEN_CELLS = re.compile(r"(?:</p>)?</t[dh]>\s*(?=<t[dh])")
INLINE_MATH = re.compile(r'<span class="math.*?</span>', re.DOTALL)
NOT_TEXT = re.compile(
    r'<a class="headerlink".*?</a>|<div class="math.*?</div>|<!--.*?-->|<[^>]*>',
    re.DOTALL,
)


def setup(app: Sphinx) -> None:
    pages: dict[str, Sections] = {}

    def collect(app: Sphinx, page: str, template: str, context: dict[str, Any], _: object) -> None:
        if "body" in context:
            pages[f"{page}.html"] = _sections(context["body"])

    def write(app: Sphinx, error: Exception | None) -> None:
        if error is None:
            script = f"const PAGES = {json.dumps(pages)};\n"
            (app.outdir / "_static/pages.js").write_text(script, "utf-8")

    app.connect("html-page-context", collect, priority=400)  # before navigation adds its links
    app.connect("build-finished", write)


def _sections(html: str) -> Sections:
    """Cut a page into its headings, paragraphs, list items, table rows and blocks of code."""
    _, *parts = SECTION.split(html)
    return {
        section: [
            text
            for block in BLOCK_END.split(BETWEEN_CELLS.sub(" · ", content))
            if (text := " ".join(unescape(NOT_TEXT.sub("", INLINE_MATH.sub("…", block))).split()))
        ]
        for section, content in zip(parts[::2], parts[1::2], strict=True)
    }
