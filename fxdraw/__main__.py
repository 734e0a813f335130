"""`python -m fxdraw`."""

import sys

from fxdraw.cli import main

if __name__ == "__main__":
    sys.exit(main())
