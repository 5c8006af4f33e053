"""Ops on values: arithmetic, conversions, aggregates and random numbers."""
