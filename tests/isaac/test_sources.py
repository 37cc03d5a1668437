"""Holds our Isaac Sim code, and the double, to the sources in Isaac Sim's wheels (`tools/fetch_isaac_sources.py`)."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from PIL import Image

from simgrasp import __version__

ROOT = Path(__file__).parents[2]
EXTENSION = ROOT / "extension/simgrasp"
OURS = [*(EXTENSION / "simgrasp/isaac").glob("*.py"), ROOT / "standalone/replicate_own_stage.py"]
MYPY = """
[mypy]
mypy_path = {tree}
namespace_packages = True
explicit_package_bases = True
check_untyped_defs = True
follow_imports = silent
[mypy-isaacsim.*,omni.*,carb.*]
ignore_errors = True
[mypy-simgrasp.*,pxr.*,trimesh.*,warp.*,torch.*,omni.replicator.*,omni.kit.menu.*]
ignore_missing_imports = True
follow_imports = skip
follow_imports_for_stubs = True
"""


@pytest.fixture(scope="module")
def sources(needs):
    folder = os.environ.get("SIMGRASP_ISAAC_SOURCES")
    needs(folder, "SIMGRASP_ISAAC_SOURCES is not the folder that tools/fetch_isaac_sources.py prints")
    return Path(folder)


@pytest.fixture(scope="module")
def shipped(sources):
    """The text of all of NVIDIA's files."""
    return [path.read_text(errors="replace") for path in (sources / "all").rglob("*") if path.is_file()]


def walk(text, kind):
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, kind)]


def test_our_code_type_checks_against_the_sources_and_planted_mistakes_do_not(sources, tmp_path):
    (tmp_path / "mypy.ini").write_text(MYPY.format(tree=sources / "tree"))
    for path in OURS:
        shutil.copyfile(path, tmp_path / f"ours_{path.name}")

    def check():
        files = [path.name for path in tmp_path.glob("ours_*")]
        return subprocess.run(
            [sys.executable, "-m", "mypy", "--config-file=mypy.ini", *files],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=200,
        )

    clean = check()
    assert clean.returncode == 0, clean.stdout
    mistakes = {
        "physics": [
            ("SimulationManager.step(", "SimulationManager.advance("),
            ("set_dof_dampings", "set_dof_damping"),
            ("create_rigid_body_view", "create_body_view"),
        ],
        "rtx": [("._sensor.get_data(annotator", "._sensor.get_frame(annotator"), ("resolution=", "size=")],
        "app": [("exit_code=", "status_code=")],
        "extension": [("add_reference_to_stage", "add_reference")],
    }
    for name, changes in mistakes.items():
        text = (path := tmp_path / f"ours_{name}.py").read_text()
        for right, wrong in changes:
            text = text.replace(right, wrong)
        path.write_text(text)
    found = check().stdout
    for _, wrong in (change for changes in mistakes.values() for change in changes):
        assert f'"{re.findall(r"[a-z_]+", wrong.split("(")[0])[-1]}"' in found, found


def test_each_replicator_name_and_keyword_is_one_that_nvidia_uses(shipped):
    theirs = {}
    for text in shipped:
        for start in re.finditer(r"\brep\.[\w.]+\w(?=\()", text):  # Their docs are no Python, so no parser will do.
            depth = end = 0
            for end, char in enumerate(text[start.end() : start.end() + 800]):  # noqa: B007
                if not (depth := depth + (char == "(") - (char == ")")):
                    break
            theirs.setdefault(start[0], set()).update(re.findall(r"(\w+)=", text[start.end() :][:end]))
    used, everything = set(), "\n".join(shipped)
    for path in OURS:
        for node in walk(path.read_text(), ast.Attribute):
            if re.fullmatch(r"rep\.[\w.]+", name := ast.unparse(node)):
                assert name in everything, name
        for call in walk(path.read_text(), ast.Call):
            if re.fullmatch(r"rep\.[\w.]+", name := ast.unparse(call.func)):
                used.add(name)
                assert {word.arg for word in call.keywords if word.arg} <= theirs[name], name
    assert len(used) > 12


def test_each_name_in_a_string_is_one_that_nvidia_uses(shipped, sources):
    everything, names = (
        "\n".join(shipped),
        {"augment_compose", "menu_startup", "menu_shutdown", "MenuHelperExtensionFull", "next_update_async"},
    )
    for path in OURS:
        strings = [node.value for node in walk(path.read_text(), ast.Constant) if isinstance(node.value, str)]
        # Shader inputs, settings, annotators, and the keys of their data.
        names |= {
            it.removeprefix("inputs:")
            for it in strings
            if re.fullmatch(r"inputs:\w+|/rtx/.+|[a-z]+([A-Z][a-z]+)+|(instance|bounding|distance|camera)_\w+", it)
        }
    assert len(names) > 30
    assert [name for name in names if name not in everything] == []
    known = next(sources.glob("tree/isaacsim/simulation_app/simulation_app.py")).read_text()
    (config,) = walk((EXTENSION / "simgrasp/isaac/app.py").read_text(), ast.Dict)
    assert all(f'"{key.value}":' in known for key in config.keys)


@pytest.mark.parametrize("engine", ["physx"], indirect=True)
def test_the_doubles_signatures_are_nvidias(sources, engine):
    script = """
import inspect, json, sys
sys.argv = []
from isaacsim import SimulationApp
SimulationApp({})
import kit_double, replicator_double
found = []
cameras = {"isaacsim.sensors.experimental.rtx": [replicator_double.TiledCameraSensor]}
for name, members in (kit_double.MODULES | cameras).items():
    for member in members:
        names = [key for key in vars(member) if key[0] != "_" or key == "__init__" and "View" not in member.__name__]
        for key in names if inspect.isclass(member) else [member.__name__]:
            function = getattr(member, key, member)
            given = inspect.signature(getattr(function, "fget", function)).parameters.values()
            shape = [(it.name, it.kind == it.KEYWORD_ONLY) for it in given if it.name != "self"]
            found.append((name, member.__name__, key, shape))
print(found)
"""
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent / "double")}
    found = ast.literal_eval(
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).splitlines()[-1]
    )
    assert len(found) > 45
    for module, owner, name, ours in found:
        folder = sources / "tree" / module.replace(".", "/")
        files = [*folder.rglob("*.py*"), *folder.parent.rglob(f"{folder.name}.py")]
        tops = [
            node for file in files for node in ast.parse(file.read_text()).body if getattr(node, "name", "") == owner
        ]
        functions = [
            node for top in tops for node in [*top.body, top] if isinstance(node, ast.FunctionDef) and node.name == name
        ]
        if (module, name) == ("carb.settings", "get_settings"):  # An alias there.
            continue
        arguments = functions[0].args
        positional = [(it.arg, False) for it in arguments.args if it.arg not in ("self", "cls")]
        assert [it for it in ours if not it[1]] == positional, (owner, name)
        assert {key for key, is_keyword in ours if is_keyword} <= {it.arg for it in arguments.kwonlyargs}, (owner, name)


def test_the_base_dependencies_resolve_with_isaac_sims_pins(sources, tmp_path):
    pins = [
        line.removeprefix("Requires-Dist: ")
        for wheel in ("kernel", "core")
        for line in next(sources.glob(f"all/isaacsim_{wheel}-*/METADATA")).read_text().splitlines()
        if line.startswith("Requires-Dist") and "isaacsim" not in line
    ]
    assert "mujoco==3.12.0" in pins and "torch==2.11.0" in pins
    # Kit loads this Warp, though no wheel pins it.
    (tmp_path / "pins.txt").write_text("\n".join(re.sub(r"\[.*\]", "", pin) for pin in [*pins, "warp-lang==1.17.0"]))
    command = f"-m uv pip compile --quiet --python-version 3.12 -c {tmp_path / 'pins.txt'} pyproject.toml".split()
    done = subprocess.run([sys.executable, *command], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "numpy==2.3.1" in done.stdout
    assert not re.search(r"^(usd-core|ovphysx|ovui|opencv\S*)==", done.stdout, re.M)


def test_the_manifest_names_what_exists(shipped):
    manifest = tomllib.loads((EXTENSION / "config/extension.toml").read_text())
    package = manifest["package"]
    assert package["version"] == __version__ and (EXTENSION / package["readme"]).is_file()
    assert (
        Image.open(EXTENSION / package["icon"]).size == (256, 256)
        and Image.open(EXTENSION / package["preview_image"]).size
    )
    for name in manifest["dependencies"]:
        assert any(f'"{name}" = {{' in text for text in shipped), name
    for entry in manifest["python"]["module"]:
        path = EXTENSION / entry["name"].replace(".", "/")
        assert path.is_dir() or path.with_suffix(".py").is_file()
