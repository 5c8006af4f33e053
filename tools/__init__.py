"""The xDSL plugin and the `xdsl-nv` command."""
