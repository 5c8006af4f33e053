"""`python -m benchmarks [name ...]`."""

import argparse
from importlib import import_module

NAMES = (
    "compile_time",
    "pass_time",
    "cpu_run",
    "cache",
    "packed_instructions",
    "row_kernels",
    "dispatch",
    "fusion",
    "product",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)} (the default), or gpu")
    for name in parser.parse_args().names or NAMES:
        import_module(f".{name}", __package__).main()
