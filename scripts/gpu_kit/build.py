"""Builds the GPU kit: a folder that runs the GPU tests and benchmarks on an offline machine."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SIZE_LIMIT = 50 << 20
_USES_AN_ORACLE = re.compile(r"\bsupport\.(mlir|cute)\b")
_CLUTTER = shutil.ignore_patterns("__pycache__", "Output", ".lit_test_times.txt")


def python(*arguments: object, **environment: str) -> str:
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True)
    if done.returncode:
        sys.exit(f"{(done.stdout + done.stderr).decode()}\nThis failed: {' '.join(command)}")
    return done.stdout.decode()


def gpu_tests(paths: list[str]) -> list[str]:
    listing = python("-m", "pytest", "--collect-only", "-q", "-m", "gpu", *paths)
    return [line for line in listing.splitlines() if re.match(r"tests/\S+::", line)]


def mlir_prefix() -> str:
    """With it named, a test fails rather than skips if MLIR does not work."""
    if given := os.environ.get("MLIR_PREFIX"):
        return given
    if found := shutil.which("mlir-opt"):
        return str(Path(found).parents[1])
    sys.exit("The kit records MLIR 21's answers; put its mlir-opt on the PATH, or set MLIR_PREFIX")


def record_oracles(tests: list[str], folder: Path) -> None:
    """A test asks its oracle the same on the CPU as on a GPU."""
    folder.mkdir()
    files = dict.fromkeys(test.partition("::")[0] for test in tests)
    if asking := [file for file in files if _USES_AN_ORACLE.search((ROOT / file).read_text())]:
        options = ["-q", "--tb=short", "-k", "cpu"]
        variables = {"XDSL_NV_RECORD_ORACLES": str(folder), "MLIR_PREFIX": mlir_prefix()}
        python("-m", "pytest", *options, *asking, **variables)


def gather_wheels(folder: Path, python_version: str) -> list[str]:
    """Gives the requirements that they meet, other than the project and CUDA's bindings."""
    # A recorded answer is found by its input, which these make.
    requires = [f"{name}=={version(name)}" for name in ("xdsl", "numpy", "ml_dtypes")]
    requires += ["pytest>=9", "pytest-xdist>=3.2"]
    download = ["-m", "pip", "download", "--only-binary=:all:", "--dest", folder]
    download += ["--python-version", python_version]
    python(*download, *requires, "pip", "cuda-bindings==13.*")
    python(*download, *requires, "cuda-bindings==12.9.*")
    # From a copy, since setuptools would take stale files from an earlier build's folder.
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    with tempfile.TemporaryDirectory() as copy:
        for name in settings["tool"]["setuptools"]["package-dir"].values():
            shutil.copytree(ROOT / name, Path(copy, name), ignore=_CLUTTER)
        for name in ("pyproject.toml", settings["project"]["readme"]):
            shutil.copy(ROOT / name, copy)
        python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, copy)
    return requires


def build(kit: Path, paths: list[str], python_version: str) -> None:
    for name in ("tests", "examples", "benchmarks"):
        shutil.copytree(ROOT / name, kit / name, ignore=_CLUTTER)
    # Otherwise any installed package of that name would be imported instead.
    (kit / "examples/__init__.py").touch()
    shutil.copy(ROOT / "pyproject.toml", kit)
    shutil.copy(HERE / "run.py", kit)
    shutil.copy(HERE / "plugin.py", kit / "tests/kit_plugin.py")
    tests = gpu_tests(paths)
    print(f"Recording the oracles' answers for {len(tests)} GPU tests", flush=True)
    record_oracles(tests, kit / "oracles")
    print("Gathering wheels", flush=True)
    requires = gather_wheels(kit / "wheels", python_version)
    manifest = {"python": python_version, "requires": requires, "tests": tests}
    (kit / "manifest.json").write_text(json.dumps(manifest, indent=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="new, or an earlier kit, which is replaced")
    parser.add_argument("tests", nargs="*", help="only these files of tests")
    parser.add_argument("--python-version", default="3.12", help="that of the GPU machine")
    arguments = parser.parse_args()
    folder: Path = arguments.folder.resolve()
    if folder.exists() and not (folder / "tests/kit_plugin.py").exists():
        sys.exit(f"{folder} exists, and is no kit")
    with tempfile.TemporaryDirectory() as scratch:
        build(kit := Path(scratch, "kit"), arguments.tests, arguments.python_version)
        size = sum(path.stat().st_size for path in kit.rglob("*") if path.is_file())
        if size >= SIZE_LIMIT:
            sys.exit(f"The kit has {size / 2**20:.1f} MiB, but must stay under {SIZE_LIMIT >> 20}")
        if folder.exists():
            shutil.rmtree(folder)
        shutil.copytree(kit, folder)
    print(f"{folder} has {size / 2**20:.1f} MiB. On the GPU machine, run its run.py.")


if __name__ == "__main__":
    main()
