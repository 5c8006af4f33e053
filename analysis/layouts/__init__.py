"""What follows from linear layouts: coalescing, fragments, swizzles and conversions."""
