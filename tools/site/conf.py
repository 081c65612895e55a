"""Sphinx's settings. The source folder is the checkout, so pages link as they do on GitHub."""

from ids_core import __version__

project = html_title = "ids-core"
version = release = __version__
OURS = ("captions", "links", "navigation", "search")
extensions = ["myst_nb", *(f"tools.site.{name}" for name in OURS)]

root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "data/README.md",
    "docs/*.md",
    "notebooks/[0-9]*.ipynb",
]
exclude_patterns = [".*", "build", "data/raw", "output"]  # large folders, not worth a walk

# Read Markdown as GitHub does: with its equations and its ids for headings, and no more.
myst_enable_extensions = ["dollarmath"]
myst_disable_syntax = ["myst_block_break", "myst_line_comment", "myst_role", "myst_target"]
myst_dmath_allow_digits = myst_dmath_allow_labels = myst_dmath_allow_space = False
myst_dmath_double_inline = True
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
smartquotes = False
highlight_language = "none"
suppress_warnings = ["myst.header"]

nb_execution_mode = "off"
nb_render_markdown_format = "myst"
nb_merge_streams = True

mathjax_path = "mathjax.js"
# The menu offers other renderers, which the site does not have.
mathjax3_config = {"options": {"enableMenu": False}, "svg": {"fontCache": "global"}}

html_theme = "furo"
html_theme_options = {
    "top_of_page_buttons": [],
    "light_css_variables": dict.fromkeys(
        ["color-brand-primary", "color-brand-content", "color-brand-visited"], "#005a8e"
    ),
    "dark_css_variables": dict.fromkeys(
        ["color-brand-primary", "color-brand-content", "color-brand-visited"], "#7cc4f0"
    ),
}
pygments_style, pygments_dark_style = "a11y-high-contrast-light", "a11y-high-contrast-dark"
templates_path = ["templates"]
html_static_path = ["static"]
html_css_files = ["site.css"]
html_js_files = [(name, {"defer": "defer"}) for name in ("figures.js", "tables.js")]
html_copy_source = html_show_sourcelink = html_use_index = html_show_copyright = False
