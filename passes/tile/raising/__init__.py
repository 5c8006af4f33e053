"""Raises bound loops to tiles."""
