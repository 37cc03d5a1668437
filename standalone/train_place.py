"""Teaches an LSTM to stack two cubes, and scores and reports it: `simgrasp place train`."""

import sys

from simgrasp.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["place", "train", *sys.argv[1:]]))
