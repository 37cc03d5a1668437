"""Trains an arm to reach by DDPG, and scores and reports it: `simgrasp reach train`."""

import sys

from simgrasp.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reach", "train", *sys.argv[1:]]))
