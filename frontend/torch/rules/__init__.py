"""The table of ATen operators that become linalg."""
