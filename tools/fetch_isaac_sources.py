"""Downloads Isaac Sim's wheels, unpacks their Python and docs for the tests to read, and prints the folder.

Nothing of them is run. They are under NVIDIA's licence, and stay in the cache, outside the project.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

import platformdirs

from simgrasp.data.atomic import new_folder

VERSION = "6.2.0.0"
WHEELS = ("", "-kernel", "-core", "-sensor", "-replicator", "-extscache-physics")
PACKAGES = ("isaacsim", "omni", "carb")


def destinations(name: PurePosixPath) -> list[PurePosixPath]:
    """Returns where a wheel's file goes: `all/` has everything, and `tree/` the importable modules, merged."""
    if "extsDeprecated" in name.parts or not (
        name.suffix in (".py", ".pyi", ".md", ".toml", ".kit") or name.name == "METADATA"
    ):
        return []
    below = name.parts[4:] if name.parts[1:4] == ("kit", "kernel", "py") else name.parts[3:]
    is_module = (
        name.parts[1] in ("exts", "extscache", "kit") and name.suffix in (".py", ".pyi") and "tests" not in name.parts
    )
    return ["all" / name, *([PurePosixPath("tree", *below)] if is_module and below and below[0] in PACKAGES else [])]


def main() -> None:
    """Fetches them once."""
    folder = platformdirs.user_cache_path("simgrasp") / f"isaacsim-{VERSION}"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as downloads, new_folder(folder) as staging:
            wanted = [f"isaacsim{wheel}=={VERSION}" for wheel in WHEELS]
            platform = "--python-version", "3.12", "--platform", "manylinux_2_35_x86_64"
            command = sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *platform, "-d", downloads
            subprocess.run([*command, *wanted], check=True, stdout=sys.stderr)
            for wheel in Path(downloads).glob("*.whl"):
                with zipfile.ZipFile(wheel) as archive:
                    for name in archive.namelist():
                        for destination in destinations(PurePosixPath(name)):
                            (staging / destination).parent.mkdir(parents=True, exist_ok=True)
                            (staging / destination).write_bytes(archive.read(name))
    print(folder)


if __name__ == "__main__":
    main()
