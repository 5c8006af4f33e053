"""The dtypes, by their names in the IR or in PTX."""

from xdsl.ir import Attribute

from ...dialect.numerics import dtypes as _rows

i1: Attribute = _rows.I1.type
"""An array's bool."""
i8: Attribute = _rows.I8.type
"""An array's int8."""
i16: Attribute = _rows.I16.type
"""An array's int16."""
i32: Attribute = _rows.I32.type
"""An array's int32."""
i64: Attribute = _rows.I64.type
"""An array's int64."""
ui8: Attribute = _rows.UI8.type
"""An array's uint8."""
ui16: Attribute = _rows.UI16.type
"""An array's uint16."""
ui32: Attribute = _rows.UI32.type
"""An array's uint32."""
ui64: Attribute = _rows.UI64.type
"""An array's uint64."""
index: Attribute = _rows.INDEX.type
"""Sizes and positions: a signed integer of 64 bits, or of `index_bits`."""
f16: Attribute = _rows.F16.type
"""An array's float16."""
bf16: Attribute = _rows.BF16.type
"""An array's bfloat16."""
f32: Attribute = _rows.F32.type
"""An array's float32."""
f64: Attribute = _rows.F64.type
"""An array's float64."""
e4m3: Attribute = _rows.E4M3.type
"""An array's float8_e4m3fn."""
e5m2: Attribute = _rows.E5M2.type
"""An array's float8_e5m2."""
e4m3fnuz: Attribute = _rows.E4M3FNUZ.type
"""An array's float8_e4m3fnuz."""
e5m2fnuz: Attribute = _rows.E5M2FNUZ.type
"""An array's float8_e5m2fnuz."""
e8m0: Attribute = _rows.E8M0.type
"""An array's float8_e8m0fnu."""
e2m3: Attribute = _rows.E2M3.type
"""An array's float6_e2m3fn."""
e3m2: Attribute = _rows.E3M2.type
"""An array's float6_e3m2fn."""
e2m1: Attribute = _rows.E2M1.type
"""An array's float4_e2m1fn."""
i4: Attribute = _rows.I4.type
"""An array's int4."""
ui4: Attribute = _rows.UI4.type
"""An array's uint4."""
complex64: Attribute = _rows.C32.type
"""An array's complex64."""
complex128: Attribute = _rows.C64.type
"""An array's complex128."""
