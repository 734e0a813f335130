"""The atlas: a static site with the figure of every architecture of four libraries."""
