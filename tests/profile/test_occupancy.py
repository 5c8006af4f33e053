import random
from pathlib import Path

from support.toolkit import INCLUDES, run
from xdsl_nv.dialect.arch import ARCHS
from xdsl_nv.runtime.profile.occupancy import occupancy

# cudaOccLimitingFactor
FACTORS = {"threads": 1, "registers": 2, "shared memory": 4, "block slots": 8, "named barriers": 16}


def random_kernel(rng, arch):
    """Each resource is small half of the time, so that each of the others gets to be the limit."""
    limits = 1024, 255, arch.shared_limit + 1024, 16
    threads, registers, shared, barriers = (
        rng.randint(0, rng.choice([n, n // 16])) for n in limits
    )
    return max(threads, 1), registers, shared * rng.randint(0, 1), barriers


def test_occupancy_agrees_with_nvidias_calculator(tmp_path):
    source, oracle = Path(__file__).with_name("occupancy_oracle.cuh"), tmp_path / "oracle"
    run("c++", "-std=c++17", *INCLUDES, "-x", "c++", source, "-o", oracle)
    rng = random.Random(0)
    cases = [(arch, *random_kernel(rng, arch)) for arch in ARCHS.values() for _ in range(2000)]
    for arch in ARCHS.values():
        cases += [(arch, 32, 32, arch.shared_limit + extra, 1) for extra in (0, 1)]
    lines = "".join(f"{arch.number} {' '.join(map(str, kernel))}\n" for arch, *kernel in cases)
    limits = set()
    for case, answer in zip(cases, run(oracle, input=lines).stdout.splitlines(), strict=True):
        blocks, factors = map(int, answer.split())
        found = occupancy(*case)
        assert found.blocks_per_sm == blocks, case
        assert FACTORS[found.limit] & factors, case
        limits.add(found.limit)
    assert limits == set(FACTORS)
