"""The profile of each example that examples/suite lacks, beside that of its rival in Triton."""

from xdsl_nv.runtime import LaunchProfile, load

from .measure import try_each
from .rivals.by_name import RIVALS
from .workloads import SIDE, WORKLOADS, arch_of, path_of

_KIB, _MIB = 1 << 10, 1 << 20
_IN_THE_SUITE = {"bias_gelu", "softmax", "layer_norm", "sum_all", "column_sums"}
_TITLES = (
    *("registers", "spilled B", "MiB read", "MiB written", "sectors", "wavefronts"),
    *("KiB in flight", "instructions", "barriers"),
)


def ours(name: str, side: int = SIDE) -> LaunchProfile:
    """With fast-math, since Triton approximates by default."""
    arguments, shape = WORKLOADS[name](side, side)
    kernel = load(path_of(name), "ptx", arch=arch_of(name), fast_math=True)[name]
    (launch,) = kernel.profile(*arguments, **shape)
    return launch


def theirs(name: str, side: int = SIDE) -> LaunchProfile:
    return RIVALS[name](*WORKLOADS[name](side, side).arguments).simulated(arch_of(name)).profile()


def _over_ideal(count: int, ideal: int) -> str:
    return f"{count / ideal:.2f}x" if ideal else "-"


def _print_row(label: str, cells: tuple[object, ...], note: str) -> None:
    columns = "".join(f"{c:>{len(title) + 2}}" for c, title in zip(cells, _TITLES, strict=True))
    print(f"  {label:15}{columns}  {note}".rstrip(), flush=True)


def _print_launch(label: str, launch: LaunchProfile) -> None:
    cells = (
        launch.registers,
        launch.spill_bytes,
        f"{launch.global_read_bytes / _MIB:,.1f}",
        f"{launch.global_written_bytes / _MIB:,.1f}",
        _over_ideal(launch.global_sectors, launch.ideal_global_sectors),
        _over_ideal(launch.shared_wavefronts, launch.ideal_shared_wavefronts),
        f"{launch.bytes_in_flight / _KIB:.1f}",
        f"{launch.instructions:,}",
        f"{launch.barriers:,}",
    )
    _print_row(label, cells, ", ".join(dict.fromkeys(x.cause for x in launch.findings)))


def _compare(name: str) -> None:
    _print_launch(name, ours(name))
    if name in RIVALS:
        _print_launch("  in Triton", theirs(name))


def main() -> None:
    print(f"\nProfiles at {SIDE} x {SIDE}. These are counts, not times.")
    print("Sectors and wavefronts are ratios to the ideal; instructions are PTX, once for a warp.")
    _print_row("", _TITLES, "findings")
    try_each((name for name in WORKLOADS if name not in _IN_THE_SUITE), _compare)
