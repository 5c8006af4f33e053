"""Types and attributes, their layouts in memory, and constants of each type."""
