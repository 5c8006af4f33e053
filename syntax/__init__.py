"""Reading MLIR text: source positions, and upstream's custom and generic forms."""
