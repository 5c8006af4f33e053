"""From tiles with layouts to the code of one thread."""
