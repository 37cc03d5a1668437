"""Writes labelled images of randomized, settled scenes: `simgrasp generate`."""

import sys

from simgrasp.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["generate", *sys.argv[1:]]))
