"""Checks a call's arguments and launch shape, for any device."""
