"""Autotuning: timing several schedules of a kernel on a GPU, and keeping the fastest."""
