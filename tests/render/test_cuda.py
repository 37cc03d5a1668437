import importlib
from pathlib import Path

import pytest

import simgrasp
from simgrasp.warp_setup import wp

ROOT = Path(simgrasp.__file__).parent
MODULES = [path.relative_to(ROOT).with_suffix("") for path in ROOT.rglob("*.py") if "@wp.kernel" in path.read_text()]


@pytest.mark.parametrize("path", MODULES, ids=str)
def test_each_kernel_compiles_for_cuda(path, tmp_path):
    module = importlib.import_module(".".join(("simgrasp", *path.parts)))
    wp.compile_aot_module(module, arch=80, module_dir=tmp_path, use_ptx=True)
    (ptx,) = (file.read_text() for file in tmp_path.rglob("*.ptx"))
    assert ".target sm_80" in ptx
    assert ptx.count(".visible .entry") == (ROOT / path).with_suffix(".py").read_text().count("@wp.kernel")
