import base64
import io
import json

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from PIL import Image

from ids_core.lab.folders import ROOT
from tools.site.build import _broken_links, write_site

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # within MyST


def read(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def write_checkout(root, text, *outputs):
    """A README, one page of the docs, and a notebook with this text and these outputs."""
    for folder in ("docs", "notebooks"):
        (root / folder).mkdir()
    (root / "README.md").write_text("# Title\n")
    (root / "docs/mkelm.md").write_text("# The ELM\n\n## What `C` does\n\nIt costs $5, or $6.\n")
    shown = [new_output("display_data", data) for data in outputs]
    cells = [new_markdown_cell(f"# Why?\n\n{text}"), new_code_cell("1 / 0", outputs=shown)]
    notebook = new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    nbformat.write(notebook, root / "notebooks/19_new.ipynb")


def test_the_committed_pages_build_at_their_addresses_with_all_their_figures(tmp_path):
    write_site(ROOT, site := tmp_path / "site")  # it raises if a link is broken
    menu = {a["href"] for a in read(site / "index.html").select(".sidebar-tree a")}
    assert {f"docs/{page.stem}.html" for page in ROOT.glob("docs/*.md")} < menu
    assert (site / "data/index.html").exists()
    for notebook in ROOT.glob("notebooks/[0-9]*.ipynb"):
        assert (address := f"notebooks/{notebook.stem}.html") in menu
        cells = json.loads(notebook.read_text("utf-8"))["cells"]
        shown = [output.get("data", ()) for cell in cells for output in cell.get("outputs", ())]
        n_figures = sum("image/png" in data for data in shown)
        assert (site / address).read_text("utf-8").count("<img ") == n_figures


def test_a_new_notebook_is_rendered_linked_and_searchable(tmp_path):
    Image.new("RGB", (2, 2)).save(png := io.BytesIO(), "png")
    write_checkout(
        tmp_path,
        "Solve for $a_i * b_i$:\n$$\n\\frac{1}{2}\n$$\n\n% of flows, [up](#Why?), [all](../docs)",
        {"image/png": base64.b64encode(png.getvalue()).decode()},
        {"text/markdown": "*Ours.* A caption."},
        {"text/markdown": "| Claim | See |\n|--|--|\n| x | [C](../docs/mkelm.md#what-c-does) |"},
        {"text/html": '<details><summary>More</summary><a href="19_new.ipynb">me</a></details>'},
    )
    write_site(tmp_path, site := tmp_path / "build/site")
    page, docs = read(site / "notebooks/19_new.html"), read(site / "docs/mkelm.html")
    equations = ["".join(math.text.split()) for math in page.select(".math")]
    assert equations == [r"\(a_i*b_i\)", r"\[\frac{1}{2}\]"]
    assert page.select('script[src^="../_static/mathjax.js"]')
    assert not docs.select(".math")
    assert "% of flows" in page.article.text
    assert page.article.img["alt"] == "Ours. A caption."
    assert page.table.a["href"] == "../docs/mkelm.html#what-c-does"
    assert page.article.find(string="up").find_parent("a")["href"] == "#why"
    assert not page.article.find(string="all").find_parent("a")  # a folder has no page
    assert page.details.a["href"] == "19_new.html"

    assert page.select_one(".sidebar-tree .caption").text == "Multiple-kernel ELM"
    assert page.select_one(".related a")["href"] == "../docs/mkelm.html"
    assert docs.select_one(".related a")["href"] == "../notebooks/19_new.html"

    assert read(site / "search.html").select('script[src^="_static/search.js"]')
    pages = json.loads((site / "_static/pages.js").read_text("utf-8").split("=", 1)[1][:-2])
    assert pages["docs/mkelm.html"]["what-c-does"] == ["What C does", "It costs $5, or $6."]
    assert "x · C" in pages["notebooks/19_new.html"]["why"]


def test_broken_links_are_named_and_the_last_site_stays(tmp_path):
    links = {"text/markdown": "[a](12_gone.ipynb) [b](../docs/mkelm.md#no-heading)"}
    write_checkout(tmp_path, "[c](../docs/gone.md)", links)
    (site := tmp_path / "build/site").mkdir(parents=True)
    (site / "index.html").write_text("old")
    with pytest.raises(ValueError, match=r"notebooks/19_new\.ipynb") as refusal:
        write_site(tmp_path, site)
    assert all(name in str(refusal.value) for name in ("12_gone", "no-heading", "docs/gone.md"))
    assert [path.name for path in site.parent.rglob("*")] == ["site", "index.html"]


@pytest.mark.parametrize(
    ("html", "problem"),
    [
        ('<a href="gone.html">', "links to gone.html"),
        ('<a href="a.html#gone">', "links to a.html#gone"),
        ('<img alt="" src="https://example.org/a.png">', "would load https://example.org/a.png"),
        ('<script src="//example.org/a.js">', "would load //example.org/a.js"),
    ],
)
def test_links_in_html_are_checked_too(tmp_path, html, problem):
    sound = '<a id="top" href="a.html#top"> <a href="https://example.org">'
    (tmp_path / "a.html").write_text(sound + html)
    [found] = _broken_links(tmp_path)
    assert found.startswith(f"a.html {problem}")
