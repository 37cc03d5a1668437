"""Takes labelled photos, guided by their synthetic twins: `simgrasp locate capture`."""

import sys

from simgrasp.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["locate", "capture", *sys.argv[1:]]))
