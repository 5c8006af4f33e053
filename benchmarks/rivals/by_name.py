"""The rival of each example that has one."""

from collections.abc import Callable

from . import copies, elementwise, gemms, rows, sums
from .launch import Launch

# nearest.mlir has none: it keeps a sorted list in each thread, and Triton has no threads.
RIVALS: dict[str, Callable[..., Launch]] = {
    rival.__name__: rival
    for rival in (
        *(elementwise.quantize, elementwise.bias_gelu, elementwise.dropout),
        *(rows.softmax, rows.rms_norm, rows.layer_norm, rows.row_power_sums),
        *(sums.block_sum, sums.sum_all, sums.column_sums),
        *(copies.transpose, copies.tiled_transpose, copies.tma_copy),
        *(gemms.gemm_sm80, gemms.gemm_sm90),
    )
}
