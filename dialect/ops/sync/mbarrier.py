"""Barriers that live in a `ui64` of shared memory, with arriving apart from waiting."""

from typing import ClassVar

from xdsl.ir import OpResult, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_result_def, traits_def

from ...numerics.dtypes import SMEM_ADDRESS, UI32, UI64
from ...types.compound import value_type_problem
from ...types.layout import layout_of
from ..base import NeedsArch, NvOp, Value
from ..constant import constant_integer
from ..effects import BULK_COPIES, Awaits, Reads, Scope, SideEffect, Writes
from ..memory.access import element_type_of
from ..memory.pointers import SmemAddressOp

_COUNT_LIMIT = 1 << 20


class MBarrierOp(NvOp):
    """An op whose first operand is the barrier's address."""

    CUDA: ClassVar[str]

    traits = traits_def(Reads("barrier"), NeedsArch("sm_80"))

    def limits_constant(self, position: int) -> bool:
        return True

    def check(self) -> None:
        barrier = self.operands[0]
        self.require_type(barrier, SMEM_ADDRESS.type, "the barrier")
        if isinstance(barrier, OpResult) and isinstance(source := barrier.op, SmemAddressOp):
            element = element_type_of(source.buffer)
            if not value_type_problem(element) and layout_of(element).alignment < 8:
                self.fail(f"an mbarrier needs 8 aligned bytes; keep it in ui64, not {element}")
        for result in self.results:
            if result.type != UI64.type:
                self.fail(f"the state must be ui64, not {result.type}")

    def check_number(self, value: SSAValue, role: str, legal: range) -> None:
        self.require_type(value, UI32.type, role)
        number = constant_integer(value)
        if number is not None and number not in legal:
            self.fail(f"{role} must be from {legal[0]} to {legal[-1]}, not {number}")


@irdl_op_definition
class MBarrierInitOp(MBarrierOp):
    """Sets how many arrivals complete each phase. A barrier must follow before others use it.

    Example: nv.mbarrier_init %full, %count : !nv.smem_address, ui32
    """

    name = "nv.mbarrier_init"
    CUDA: ClassVar[str] = "mbarrier::init"

    barrier = operand_def()
    count = operand_def()

    traits = traits_def(Writes("barrier"))

    def __init__(self, barrier: Value, count: Value) -> None:
        super().__init__(operands=[barrier, count])

    def check(self) -> None:
        super().check()
        self.check_number(self.count, "the count", range(1, _COUNT_LIMIT))


@irdl_op_definition
class MBarrierArriveOp(MBarrierOp):
    """Arrives without waiting. The state, if asked for, names the phase for `nv.mbarrier_wait`.

    Example:
        %state = nv.mbarrier_arrive %full : !nv.smem_address -> ui64
        nv.mbarrier_arrive %empty : !nv.smem_address
    """

    name = "nv.mbarrier_arrive"
    CUDA: ClassVar[str] = "mbarrier::arrive"

    barrier = operand_def()
    state = opt_result_def()

    traits = traits_def(SideEffect(Scope.BLOCK))

    def __init__(self, barrier: Value, with_state: bool = True) -> None:
        super().__init__(operands=[barrier], result_types=[UI64.type if with_state else None])


@irdl_op_definition
class MBarrierArriveExpectTxOp(MBarrierOp):
    """Arrives, and makes the phase also wait for that many bytes of asynchronous copies.

    Example: %state = nv.mbarrier_arrive_expect_tx %full, %bytes : !nv.smem_address, ui32 -> ui64
    """

    name = "nv.mbarrier_arrive_expect_tx"
    CUDA: ClassVar[str] = "mbarrier::arriveExpectTX"

    barrier = operand_def()
    byte_count = operand_def()
    state = opt_result_def()

    traits = traits_def(SideEffect(Scope.BLOCK), NeedsArch("sm_90"))

    def __init__(self, barrier: Value, byte_count: Value, with_state: bool = True) -> None:
        super().__init__(
            operands=[barrier, byte_count], result_types=[UI64.type if with_state else None]
        )

    def check(self) -> None:
        super().check()
        self.check_number(self.byte_count, "the byte count", range(_COUNT_LIMIT))


@irdl_op_definition
class MBarrierWaitOp(MBarrierOp):
    """Waits until the phase that an arrival's state names is complete.

    Example: nv.mbarrier_wait %full, %state : !nv.smem_address, ui64
    """

    name = "nv.mbarrier_wait"
    CUDA: ClassVar[str] = "mbarrier::wait"

    barrier = operand_def()
    state = operand_def()

    traits = traits_def(Awaits(BULK_COPIES))

    def __init__(self, barrier: Value, state: Value) -> None:
        super().__init__(operands=[barrier, state])

    def check(self) -> None:
        super().check()
        self.require_type(self.state, UI64.type, "the state")


@irdl_op_definition
class MBarrierWaitParityOp(MBarrierOp):
    """Waits until the phase of this parity is complete. The first phase has parity 0.

    Example: nv.mbarrier_wait_parity %full, %parity : !nv.smem_address, ui32
    """

    name = "nv.mbarrier_wait_parity"
    CUDA: ClassVar[str] = "mbarrier::waitParity"

    barrier = operand_def()
    parity = operand_def()

    traits = traits_def(Awaits(BULK_COPIES))

    def __init__(self, barrier: Value, parity: Value) -> None:
        super().__init__(operands=[barrier, parity])

    def check(self) -> None:
        super().check()
        self.check_number(self.parity, "the parity", range(2))


@irdl_op_definition
class MBarrierInvalOp(MBarrierOp):
    """Ends a barrier's life, so that its memory can hold something else.

    Example: nv.mbarrier_inval %full : !nv.smem_address
    """

    name = "nv.mbarrier_inval"
    CUDA: ClassVar[str] = "mbarrier::inval"

    barrier = operand_def()

    traits = traits_def(Writes("barrier"))

    def __init__(self, barrier: Value) -> None:
        super().__init__(operands=[barrier])
