"""Lifts `cf` branches to `scf.if` and `scf.while`."""
