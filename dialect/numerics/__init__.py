"""Dtypes, float formats, cast rules and exact evaluation."""
