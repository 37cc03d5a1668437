"""Finds and reads the files that a mesh names: materials, textures and buffers."""

import io
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

import numpy as np
import trimesh
from PIL import Image

from simgrasp.errors import InputError

LARGEST_TEXTURE = 2048
"""Larger textures are shrunk to this side."""
_BESIDE = ("", "textures", "Textures", "../textures", "../materials/textures")


def find_sidecar(folder: Path, name: str) -> Path | None:
    """Looks where the name says, then for its last part in any letter case, as after a move from Windows."""
    for spelled in (name.strip().strip('"'), unquote(name.strip())):
        named = PureWindowsPath(spelled.removeprefix("file://"))
        if (path := folder / named.as_posix()).is_file():
            return path
        for near in (path.parent, *(folder / place for place in _BESIDE)):
            files = sorted(near.iterdir()) if near.is_dir() else []
            if found := [file for file in files if file.name.lower() == named.name.lower() and file.is_file()]:
                return found[0]
    return None


def texture_array(image: Image.Image) -> np.ndarray:
    """Returns (H, W, 3) bytes, no larger than `LARGEST_TEXTURE`."""
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGB")
    image.thumbnail((LARGEST_TEXTURE, LARGEST_TEXTURE))
    return np.asarray(image)


def decode_texture(content: bytes, name: str, owner: Path) -> np.ndarray:
    """Returns the image in a file's bytes."""
    try:
        return texture_array(Image.open(io.BytesIO(content)))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{owner} needs the texture {name}, which is damaged or no image. Copy it again.") from error


def missing_sidecar(name: str, owner: Path) -> InputError:
    """Returns the error for a file that is not found."""
    return InputError(
        f"{owner} needs the material, texture or buffer {name}, which is missing. "
        "Put it beside the mesh, or export the mesh without it."
    )


class Sidecars(trimesh.resolvers.Resolver):
    """Hands files to trimesh, and remembers what went wrong, since trimesh would carry on without them."""

    def __init__(self, owner: Path) -> None:
        self._owner, self._folders = owner, [owner.parent]
        self.errors: list[InputError] = []

    def get(self, name: str) -> bytes:
        """Returns a file's bytes."""
        # A material's map may begin with options, as in `map_Kd -bm 1 wood.png`.
        last = name.split()[-1] if name.startswith("-") else name
        path = next(filter(None, (find_sidecar(folder, last) for folder in self._folders)), None)
        try:
            if path is None:
                raise missing_sidecar(last, self._owner)
            content = path.read_bytes()
            if path.suffix.lower() == ".mtl":
                self._folders.insert(0, path.parent)
                return content.removeprefix(b"\xef\xbb\xbf")
            if path.suffix.lower() in Image.registered_extensions():
                decode_texture(content, last, self._owner)
        except InputError as error:
            self.errors.append(error)
            raise
        return content

    def keys(self) -> Iterator[str]:
        """trimesh asks for this and the next two, and reading uses none of them."""
        return iter(())

    def namespaced(self, namespace: str) -> "Sidecars":
        return self

    def write(self, name: str, data: bytes) -> None:
        raise PermissionError(name)
