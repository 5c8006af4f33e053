"""A call that is like an earlier one skips the checks on a GPU. No caller may be able to tell."""

import weakref

import pytest
import torch

from support import ROOT
from support.shift import SHIFT
from xdsl_nv.runtime import ArgumentError, load


@pytest.fixture
def on(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs PyTorch built for CUDA")
    return device


def torch_device(device):
    return "cuda" if device == "cuda" else "cpu"


def numbers(count, device):
    return torch.arange(count, dtype=torch.int32, device=torch_device(device))


def test_each_call_sees_its_own_arrays_and_numbers(on):
    shift, calls = load(SHIFT, on)["shift"], []
    for by, n in [(1, 16), (2, 16), (-3, 16), (4, 8), (5, 16), (6, 0), (7, 8)]:
        x = numbers(16, on) * by
        shift(x, y := torch.zeros_like(x), by, n)
        calls.append((y, [i * by + by if i < n else 0 for i in range(16)]))
    assert [y.tolist() for y, _ in calls] == [expected for _, expected in calls]


def test_what_is_refused_at_first_is_refused_after_a_good_call(on):
    shift, memory = load(SHIFT, on)["shift"], numbers(64, on)
    x, y = memory[:16], memory[16:32]
    for message, arguments in {
        "overlaps %x": (x, memory[12:28], 1, 16),
        "is marked nv.restrict": (memory[28:44], y, 1, 16),
        "4 bytes past": (x, memory[33:49], 1, 16),
        "holds float32": (x.float(), y, 1, 16),
        "has the strides": (memory[32::2], y, 1, 16),
        "has rank 2": (x.view(4, 4), y, 1, 16),
        "lazy view": (x._neg_view(), y, 1, 16),
        "%by is refused": (x, y, 2**31, 16),
        "%by needs a number": (x, y, "1", 16),
        "takes 4 arguments": (x, y, 1, 16, 0),
        "not 3": (x, y, 1),
    }.items():
        shift(x, y, 1, 16)
        with pytest.raises(ArgumentError, match=message):
            shift(*arguments)
    assert memory.tolist() == [*range(16), *range(1, 17), *range(32, 64)]


def test_no_tensor_is_kept_alive(on):
    copy = load(ROOT / "examples/tma_copy.mlir", on, arch="sm_90")["tma_copy"]
    pairs = [torch.randn(2, 40, 72, device=torch_device(on)).bfloat16().unbind() for _ in range(3)]
    expected = [x.clone() for x, _ in pairs]
    for pair in pairs:
        copy(*pair)
    assert all(torch.equal(y, x) for (_, y), x in zip(pairs, expected, strict=True))
    references = [weakref.ref(tensor) for pair in pairs for tensor in pair]
    del pairs, pair
    assert [reference() for reference in references] == [None] * 6


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs PyTorch built for CUDA")
def test_graphs_with_a_workspace_can_be_captured_and_replayed_side_by_side():
    sum_all = load(ROOT / "examples/parallel/sum_all.mlir", "cuda")["sum_all"]
    inputs, totals = torch.ones(2, 1 << 20, device="cuda"), torch.zeros(2, 4, device="cuda")
    graphs = [torch.cuda.CUDAGraph() for _ in inputs]
    for graph, x, total in zip(graphs, inputs, totals, strict=True):
        with torch.cuda.graph(graph):
            sum_all(x, total[0])
            sum_all(x, total[0])
    streams = [torch.cuda.Stream() for _ in graphs]
    for value in range(1, 9):
        inputs[0], inputs[1] = value, -value
        torch.cuda.synchronize()
        for graph, stream in zip(graphs, streams, strict=True):
            with torch.cuda.stream(stream):
                graph.replay()
        torch.cuda.synchronize()
        assert totals[:, 0].tolist() == [value << 20, -value << 20]
