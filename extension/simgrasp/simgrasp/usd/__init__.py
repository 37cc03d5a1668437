"""All that imports OpenUSD: reading meshes, and authoring a scene's physics and looks."""

import importlib.util

from simgrasp.errors import InputError
from simgrasp.isaac import app


def require_usd(purpose: str) -> None:
    """Refuses to go on without OpenUSD."""
    if app.is_installed():
        app.start()  # Kit brings its own, and breaks if another was imported first.
    elif importlib.util.find_spec("pxr") is None:
        raise InputError(f"{purpose} needs OpenUSD. To get it: pip install '.[usd]' in a clone of simgrasp.")
