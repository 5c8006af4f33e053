#!/usr/bin/env python3
"""Runs xdsl-nv's GPU tests and then its benchmarks, offline, and writes log.txt and results.json.

It installs what Python lacks into a temporary folder, and changes nothing else on the machine.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

KIT = Path(__file__).resolve().parent
PARTS = ("tests", "benchmarks")
_LONGEST_TEST_SECONDS, _SECONDS_TO_STOP, _FAILURES_SHOWN = 180, 5, 20
_FAILURES = ("failed", "not started")
_DESCRIBE_MACHINE = """
import json, platform
from importlib import metadata
from xdsl_nv.runtime.gpu.driver import Gpu, call
from xdsl_nv.runtime.compile.nvrtc import nvrtc_version

gpu = Gpu.open(None)
found = {"gpu": gpu.name, "arch": gpu.target, "driver": call("cuDriverGetVersion")}
found |= {"nvrtc": nvrtc_version(), "python": platform.python_version()}
for name in "xdsl-nv", "cuda-bindings", "numpy", "torch", "triton":
    found[name] = next((each.version for each in metadata.distributions(name=name)), None)
print(json.dumps(found))
"""

Results = dict[str, dict[str, Any]]


def cuda_major(home: Path) -> int:
    """That of the NVRTC which will be used: a wheel's, or else the toolkit's."""
    for major, wheel in (13, "nvidia-cuda-nvrtc"), (12, "nvidia-cuda-nvrtc-cu12"):
        if any(metadata.distributions(name=wheel)):
            return major
    return 12 if any(home.glob("lib*/libnvrtc.so.12")) else 13


class Kit:
    def __init__(self, log: Path, scratch: Path) -> None:
        self.manifest = json.loads((KIT / "manifest.json").read_text())
        self._log, self._scratch, self._site = log, scratch, scratch / "site"
        inherited = {"CUDA_HOME": "/usr/local/cuda", **os.environ}
        paths = (KIT, KIT / "tests", self._site, inherited.get("PYTHONPATH"))
        self._environment = inherited | {
            "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
            "PATH": os.pathsep.join([str(self._site / "bin"), inherited.get("PATH", os.defpath)]),
            "PYTHONUNBUFFERED": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "XDSL_NV_CACHE_DIR": str(scratch / "cache"),
            "XDSL_NV_REPLAY_ORACLES": str(KIT / "oracles"),
            # JAX would take most of the memory from the tests that run beside it.
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }

    def say(self, text: str) -> None:
        print(text, flush=True)
        with self._log.open("a") as log:
            print(text, file=log)

    def _output(self, *arguments: object) -> str:
        """For a step without which nothing can run."""
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=KIT, env=self._environment, capture_output=True)
        if done.returncode:
            self.say(f"The kit cannot run here:\n{done.stderr.decode(errors='replace')}")
            sys.exit(2)
        return done.stdout.decode()

    def _run_until(self, deadline: float, *arguments: object) -> None:
        with self._log.open("a") as log:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=KIT,
                env=self._environment,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        try:
            process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            self.say("The time is up.")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def install(self) -> None:
        wanted = self.manifest["python"]
        if wanted != f"{sys.version_info.major}.{sys.version_info.minor}":
            self.say(f"The kit's wheels are for Python {wanted}, unlike {sys.executable}.")
            sys.exit(2)
        (pip,) = KIT.glob("wheels/pip-*.whl")
        install = [pip / "pip", "--isolated", "install", "--quiet", "--no-index", "--no-cache-dir"]
        bindings = f"cuda-bindings>=12.9,=={cuda_major(Path(self._environment['CUDA_HOME']))}.*"
        # With --target alone, pip would install even what is there, and hide PyTorch's own pins.
        planning = ["--dry-run", "--report", "-", "--find-links", KIT / "wheels"]
        plan = json.loads(self._output(*install, *planning, bindings, *self.manifest["requires"]))
        urls = (each["download_info"]["url"] for each in plan["install"])
        wheels = {Path(url2pathname(urlparse(url).path)) for url in urls}
        wheels |= set(KIT.glob("wheels/xdsl_nv-*.whl"))
        self._output(*install, "--no-deps", "--no-compile", "--target", self._site, *wheels)

    def machine(self) -> dict[str, Any]:
        return json.loads(self._output("-c", _DESCRIBE_MACHINE))

    def tests(self, deadline: float, workers: int, keywords: str) -> Results:
        expected: list[str] = self.manifest["tests"]
        (journal := self._scratch / "outcomes").touch()
        self._run_until(
            deadline,
            *("-m", "pytest", "-p", "xdist", "-p", "kit_plugin", "-p", "no:cacheprovider"),
            *("-m", "gpu", "-k", keywords, "-v", "--tb=short", "--no-summary"),
            *(f"--outcomes={journal}", f"--basetemp={self._scratch / 'tests'}"),
            *(f"--numprocesses={workers}", "--maxschedchunk=1"),
            *(f"--max-worker-restart={len(expected)}", "--continue-on-collection-errors"),
            *("-o", f"faulthandler_timeout={_LONGEST_TEST_SECONDS}"),
            *("-o", "faulthandler_exit_on_timeout=true"),
            # No other file is imported, so none can fail for want of a library.
            *dict.fromkeys(test.partition("::")[0] for test in expected),
        )
        found: Results = {}
        # The last line is empty, or was cut off.
        for name, entry in map(json.loads, journal.read_text().split("\n")[:-1]):
            if found.get(name, {}).get("outcome") in (None, "passed"):
                found[name] = entry
        if keywords:
            return found
        unreached = {"outcome": "not run"}
        return {t: found.get(t) or found.get(t.partition("::")[0], unreached) for t in expected}

    def benchmarks(self, deadline: float) -> Results:
        figures, start = self._scratch / "figures", self._log.stat().st_size
        seconds = deadline - time.monotonic()
        files = "--output", figures, "--drawing", self._log.with_name("suite.svg")
        self._run_until(deadline, "-m", "benchmarks.gpu", "--seconds", seconds, *files)
        print(self._log.read_bytes()[start:].decode(errors="replace"), end="")
        return json.loads(figures.read_text()) if figures.exists() else {}

    def summarise(self, part: str, results: Results, seconds: float) -> dict[str, Any]:
        counts = Counter(result["outcome"] for result in results.values())
        failed = [name for name, each in results.items() if each["outcome"] in _FAILURES]
        for name in failed[:_FAILURES_SHOWN]:
            first_line = results[name].get("message", "").partition("\n")[0]
            self.say(f"{name} {results[name]['outcome']}: {first_line:.200}")
        totals = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
        self.say(f"{part}: {totals or 'none ran'}, in {seconds:.0f} s")
        return {"counts": counts, "seconds": round(seconds), "results": results}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="only this one (default: both)")
    parser.add_argument("-o", "--output", type=Path, default=Path("results"), metavar="FOLDER")
    parser.add_argument("--seconds", type=float, default=540, help="for each part (default: 540)")
    parser.add_argument("-k", default="", metavar="WORDS", help="only these tests, as for pytest")
    cores = min(len(os.sched_getaffinity(0)), 8)
    parser.add_argument("--workers", type=int, default=cores, help="processes that run the tests")
    arguments = parser.parse_args()
    if arguments.workers < 1:
        parser.error("--workers must be at least 1")
    return arguments


def main() -> int:
    start, arguments = time.monotonic(), parse_arguments()
    # So that the processes which it has started are stopped too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    output: Path = arguments.output.resolve()
    output.mkdir(parents=True, exist_ok=True)
    path, parts = output / "results.json", [arguments.part] if arguments.part else PARTS
    # A part that is run alone keeps the other's results.
    report = json.loads(path.read_text()) if arguments.part and path.exists() else {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        kit = Kit(output / "log.txt", Path(scratch))
        kit.install()
        report["machine"] = kit.machine()
        kit.say(", ".join(f"{name} {value}" for name, value in report["machine"].items()))
        for part in parts:
            deadline = start + arguments.seconds - _SECONDS_TO_STOP
            if part == "tests":
                results = kit.tests(deadline, arguments.workers, arguments.k)
            else:
                results = kit.benchmarks(deadline)
            report[part] = kit.summarise(part, results, time.monotonic() - start)
            path.write_text(json.dumps(report, indent=1))
            start = time.monotonic()
    print(f"See {output / 'log.txt'} and {path}")
    outcomes = [{*report[part]["counts"]} - {"skipped"} for part in parts]
    return 0 if all(each == {"passed"} for each in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
