"""Runs the samples of PyTorch's `op_db` through the back end, and compares them with eager mode."""

import random
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import torch
from functorch.compile import aot_function, make_boxed_func
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import DynamicOutputShapeException, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from .compiled import compiled, copied, strides_of

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "i64": torch.int64}
_ANY_OF_EQUALS = ("topk", "kthvalue", "median", "nanmedian", "mode")
"""Which of several equal elements these give the index of is not specified."""
_MODULE = "torch.testing._internal.common_methods_invocations"


@cache
def op_db():
    """It takes seconds to import, and freezes the flags of `torch.backends`."""
    with patch("torch.backends.disable_global_flags"):
        from torch.testing._internal.common_methods_invocations import op_db
    return {entry.full_name: entry for entry in op_db}


class Call(NamedTuple):
    """A sample, as a function of its tensors."""

    entry: object
    tensors: list
    others: list
    structure: object

    @classmethod
    def of(cls, entry, sample):
        leaves, structure = tree_flatten(((sample.input, *sample.args), sample.kwargs))
        tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
        others = [Call if isinstance(each, torch.Tensor) else each for each in leaves]
        return cls(entry, tensors, others, structure)

    def __call__(self, tensors):
        rest = iter(tensors)
        leaves = [next(rest) if each is Call else each for each in self.others]
        arguments, keywords = tree_unflatten(leaves, self.structure)
        # Random ops would otherwise seed the generator themselves, which cannot be traced.
        with patch(f"{_MODULE}.wrapper_set_seed", lambda op, *a, **k: op(*a, **k)):
            results = tree_leaves(self.entry.op(*arguments, **keywords))
        if self.entry.name in _ANY_OF_EQUALS and len(results) == 2 and tensors[0].dim():
            results[1] = _chosen(self.entry.name, results, *arguments, **keywords)
        return [_as_tensor(each) for each in results if each is not None]

    def __str__(self):
        rest = (f"{each.dtype}{list(each.shape)}" for each in self.tensors)
        leaves = [next(rest) if each is Call else each for each in self.others]
        return f"{self.entry.full_name}{tree_unflatten(leaves, self.structure)}"


def _chosen(name, results, x, *arguments, dim=-1, **_):
    dim = (*arguments[name in ("topk", "kthvalue") :], dim)[0]
    indices = results[1] if results[1].dim() == x.dim() else results[1].unsqueeze(dim)
    return x.gather(dim, indices)


def _as_tensor(value):
    return value if isinstance(value, torch.Tensor) else torch.full((), value)


def calls_of(name, dtype, most, with_gradients=False):
    """A seeded choice of the entry's samples."""
    entry = op_db()[name]
    if dtype not in entry.supported_dtypes("cpu"):
        return []
    with_gradients &= entry.supports_autograd and dtype in entry.supported_backward_dtypes("cpu")
    samples = list(entry.sample_inputs("cpu", dtype, requires_grad=with_gradients))
    chosen = random.Random(f"{name} {dtype}").sample(samples, min(most, len(samples)))
    return [Call.of(entry, sample) for sample in chosen]


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        self.names.add(op.overloadpacket.__name__)
        return op(*arguments, **keywords or {})


def _outcomes(function, calls, convert=copied):
    """For each call its results, its tensors afterwards, and their gradients."""
    inputs = [[convert(tensor) for tensor in call.tensors] for call in calls]
    results = function(inputs)
    leaves = [each for each in tree_leaves(inputs) if each.requires_grad]
    if ends := [each for each in tree_leaves(results) if each.requires_grad]:
        weights = [_weights(end) for end in ends]
        torch.autograd.backward(ends, weights, inputs=leaves)
    gradients = [
        [torch.zeros_like(x) if x.grad is None else x.grad for x in own if x.requires_grad]
        for own in inputs
    ]
    return list(zip(results, inputs, gradients, strict=True))


def _weights(end):
    """The same for every dtype."""
    generator = torch.Generator().manual_seed(0)
    return torch.randint(-8, 9, end.shape, generator=generator).to(end.dtype) / 8


def _eager(call, convert=copied):
    return _outcomes(lambda inputs: [call(inputs[0])], [call], convert)[0]


def _in_f64(tensor):
    if not tensor.is_floating_point():
        return copied(tensor)
    return tensor.detach().double().requires_grad_(tensor.requires_grad)


def _is_as_accurate(found, eager, exact):
    """Sums in another order round otherwise, so eager mode's own error is the measure."""
    finite = eager.isfinite()
    if not torch.equal(*(x.masked_fill(finite, 0).nan_to_num() for x in (found, eager))):
        return False
    ours, theirs = ((x[finite].double() - exact[finite]).abs().max() for x in (found, eager))
    return ours <= 2 * theirs + 2 * torch.finfo(found.dtype).eps * exact[finite].abs().max()


def _form(tensor, with_strides):
    return tensor.dtype, tensor.shape, with_strides and tensor.numel() and strides_of(tensor)


def _as_traced(call):
    """For a few ops, PyTorch's fake tensors have other strides than its kernel gives."""
    with FakeTensorMode() as mode, enable_python_dispatcher():
        return call([mode.from_tensor(tensor) for tensor in call.tensors])


def _differences(call, found):
    state = torch.get_rng_state()
    expected = _eager(call)
    is_random = not torch.equal(state, torch.get_rng_state())
    is_unspecified = is_random or call.entry.has_nondeterministic_output
    for part, role in enumerate(("result", "argument", "gradient")):
        for n, (ours, eager) in enumerate(zip(found[part], expected[part], strict=True)):
            forms = [_form(each, role == "result") for each in (ours, eager)]
            is_alike = forms[0] == forms[1]
            if not is_alike and forms[0][:2] == forms[1][:2]:
                is_alike = forms[0] == _form(_as_traced(call)[n], True)
            if not is_alike:
                yield f"{call}: {role} {n} is {forms[0]}, not {forms[1]}"
            elif not is_unspecified:
                try:
                    torch.testing.assert_close(ours, eager, equal_nan=True)
                except AssertionError as error:
                    is_float = ours.is_floating_point() and eager.isfinite().any()
                    if not (
                        is_float and _is_as_accurate(ours, eager, _eager(call, _in_f64)[part][n])
                    ):
                        yield f"{call}: {role} {n}: {' '.join(str(error).split())}"


def _together(calls):
    """All the calls make one graph, since each program costs a run of the C++ compiler."""

    @torch.compiler.allow_in_graph
    def every(inputs):
        return [call(own) for call, own in zip(calls, inputs, strict=True)]

    return lambda inputs: every(inputs)


def differences(calls, dynamic=False, **options):
    found = _outcomes(compiled(_together(calls), dynamic, **options), calls)
    return [text for pair in zip(calls, found, strict=True) for text in _differences(*pair)]


def is_traceable(calls):
    """Whether PyTorch's own reference back end can run them as one graph."""
    torch.compiler.reset()
    backend = "aot_eager_decomp_partition"
    try:
        _outcomes(torch.compile(_together(calls), backend=backend, fullgraph=True), calls)
    except Exception:
        return False
    return True


def operators_in(call):
    """The names of the ATen operators that eager mode runs for it, or that AOTAutograd traces."""
    with Recorder() as recorder:
        _eager(call)

    def record(graph, _):
        recorder.names |= set(re.findall(r"aten\.(\w+)", graph.code))
        return make_boxed_func(graph)

    traced = aot_function(lambda tensors: call(tensors), record)
    with enable_python_dispatcher(), suppress(DynamicOutputShapeException):
        _outcomes(lambda inputs: [traced(inputs[0])], [call])
    return recorder.names
