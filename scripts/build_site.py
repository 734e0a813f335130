"""Build the manual as a site in build/site. Any warning, and so any broken link, fails it."""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SITE = ROOT / "build" / "site"


def main() -> None:
    sphinx = ["-m", "sphinx", "--fail-on-warning", "--fresh-env", "--quiet", ROOT / "docs", SITE]
    for arguments in sphinx, [ROOT / "examples" / "live_pages.py", SITE / "live"]:
        subprocess.run([sys.executable, *arguments], check=True)
    gallery = (SITE / "gallery.html").read_text(encoding="utf-8")
    linked = set(re.findall(r'href="live/([^"]+)"', gallery))
    made = {page.name for page in (SITE / "live").iterdir()}
    if linked != made:
        sys.exit(f"The gallery links to {sorted(linked)}, but the live pages are {sorted(made)}.")
    print(SITE / "index.html")


if __name__ == "__main__":
    main()
