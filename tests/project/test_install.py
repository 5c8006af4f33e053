"""The project as users install it: outside the checkout, with xDSL and nothing else."""

import shutil
import sys

import pytest

from support import LAYERS, ROOT, long_after
from support.toolkit import run


@pytest.fixture
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in LAYERS:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *command)
    return folder


@pytest.mark.parametrize("route", long_after(1, ["wheel", "git"]))
def test_stock_xdsl_opt_finds_the_installed_plugin(route, repository, tmp_path):
    pip = [sys.executable, "-m", "pip"]
    url = f"git+{repository.as_uri()}"
    if route == "wheel":
        run(*pip, "wheel", "--no-deps", "-w", tmp_path, repository)
        url = next(tmp_path.glob("*.whl")).as_uri()
    scripts = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "--without-pip", scripts.parent)
    run(*pip, "--python", scripts / "python", "install", "--no-compile", url)

    (package,) = scripts.parent.glob("lib/*/site-packages/xdsl_nv")
    files = {p.relative_to(repository) for n in LAYERS for p in (repository / n).rglob("*.*")}
    assert {path.relative_to(package) for path in package.rglob("*.*")} == files
    assert not (package.parent / "dialect").exists()
    modules = [".".join(p.with_suffix("").parts) for p in files if p.suffix == ".py"]
    modules = [name for name in modules if "torch" not in name]  # Only these may need PyTorch.
    imports = "".join(f"import xdsl_nv.{m.removesuffix('.__init__')}\n" for m in modules)

    example = ROOT / "examples/quantize.mlir"
    result = run(scripts / "xdsl-opt", "-p=lower-nv-to-cuda", "-t=cuda", example, cwd=tmp_path)
    assert 'extern "C" __global__ void quantize(' in result.stdout
    result = run(scripts / "xdsl-nv", "build", example, "-o", "k.cubin", cwd=tmp_path, status=1)
    assert result.stderr.endswith("install xdsl-nv with its `cuda` extra\n")
    result = run(scripts / "xdsl-nv", "run", example, cwd=tmp_path, status=1)
    assert result.stderr.endswith("install xdsl-nv with its `cpu` or `cuda` extra\n")

    run(*pip, "--python", scripts / "python", "install", "--no-compile", "numpy", "ml_dtypes")
    run(scripts / "python", "-c", imports, cwd=tmp_path)
    result = run(scripts / "python", example.with_suffix(".py"), cwd=tmp_path)
    assert "on cpu (a GPU needs xdsl-nv's `cuda` extra)" in result.stdout
