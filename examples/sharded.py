"""Shards a kernel over processes: `torchrun --nproc-per-node 2 examples/sharded.py`.

The loop bound to DIDx gives each process its share of the chunks, and so its share of the sum.
PyTorch adds the shares up: by NCCL if each process has a GPU, and else by gloo on the CPU.
"""

import os

import torch
import torch.distributed as dist

from xdsl_nv.runtime import load

SOURCE = """
nv.kernel @sum_of_squares(%x: memref<?xf32>, %total: memref<f32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %shard = nv.constant 32768 : index
  %chunk = nv.constant 4096 : index
  %zero = nv.constant 0.0 : f32
  %n = nv.dim %x, 0 : memref<?xf32>
  %share = nv.for DIDx %first = %c0 to %n step %shard iter_args(%a = %zero) -> (f32) {
    %of_shard = nv.for BIDx %offset = %c0 to %shard step %chunk iter_args(%b = %a) -> (f32) {
      %begin = nv.add %first, %offset : index
      %past = nv.add %begin, %chunk : index
      %end = nv.min %past, %n : index
      %of_chunk = nv.for TIDx %i = %begin to %end step %c1 iter_args(%c = %b) -> (f32) {
        %value = nv.load %x[%i] : memref<?xf32>
        %square = nv.mul %value, %value : f32
        %more = nv.add %c, %square : f32
        nv.yield %more : f32
      }
      nv.yield %of_chunk : f32
    }
    nv.yield %of_shard : f32
  }
  nv.store %share, %total[] : memref<f32>
}
"""

if __name__ == "__main__":
    has_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = f"cuda:{os.environ['LOCAL_RANK']}" if has_gpus else "cpu"
    if has_gpus:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if has_gpus else "gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    x = torch.randn(100_003, generator=torch.Generator().manual_seed(0)).to(device)
    total = torch.zeros((), device=device)
    load(SOURCE, device)["sum_of_squares"](x, total, rank=rank, ranks=ranks)
    own = torch.cat([x[:0], *x.split(32768)[rank::ranks]])
    torch.testing.assert_close(total, own.square().sum())
    dist.all_reduce(total)
    torch.testing.assert_close(total, x.square().sum())
    print(f"rank {rank} of {ranks} on {device}: its share and the whole match PyTorch's\n", end="")
    dist.destroy_process_group()
