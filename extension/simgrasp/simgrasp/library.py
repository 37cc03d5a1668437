"""Where outside assets are looked for, and where derived files are cached."""

import os
from pathlib import Path

import platformdirs

from simgrasp.errors import InputError

BUILT_IN = Path(__file__).parent / "assets"
HINT = "Scans and URDFs are read from the folders in SIMGRASP_ASSETS (see docs/scene.md)."


def home() -> Path:
    """Returns the user's library: `SIMGRASP_HOME`, else the platform's data folder."""
    return Path(os.environ.get("SIMGRASP_HOME") or platformdirs.user_data_dir("simgrasp")).expanduser()


def roots() -> list[Path]:
    """Returns the folders in `SIMGRASP_ASSETS`, then the user's library."""
    listed = os.environ.get("SIMGRASP_ASSETS", "").split(os.pathsep)
    folders = [Path(entry).expanduser() for entry in listed if entry]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"SIMGRASP_ASSETS names {folder}, which is not a folder. Correct or unset it.")
    return [*folders, home()]


def find(pattern: str) -> dict[str, Path]:
    """Returns the files that match a glob, by their path below the root. The first root wins."""
    found = {path.relative_to(root).as_posix(): path for root in reversed(roots()) for path in root.glob(pattern)}
    return dict(sorted(found.items()))
