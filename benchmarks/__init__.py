"""Each figure is a ratio to a peer measured in the same run. Run from the project's root."""
