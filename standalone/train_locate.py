"""Learns to locate an object from a few photos, and scores and reports it: `simgrasp locate train`."""

import sys

from simgrasp.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["locate", "train", *sys.argv[1:]]))
