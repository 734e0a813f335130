"""Sphinx's settings. scripts/build_site.py builds the site."""

project = html_title = "fxdraw"
extensions = ["myst_parser"]
myst_heading_anchors = 3
nitpicky = True
html_theme = "furo"
html_show_copyright = False
html_copy_source = False
# Text and code stay as they were typed.
smartquotes = False
