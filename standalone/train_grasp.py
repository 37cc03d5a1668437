"""Collects data, trains a grasp policy, evaluates it and writes a report: `simgrasp grasp train`."""

import sys

from simgrasp.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["grasp", "train", *sys.argv[1:]]))
