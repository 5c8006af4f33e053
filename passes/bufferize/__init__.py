"""From upstream's ops on tensors to upstream's ops on memrefs. See docs/bufferization.md."""

from .entry import BufferizePass, bufferize

__all__ = ["BufferizePass", "bufferize"]
