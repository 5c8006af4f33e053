"""Runs PTX on the CPU, by translating it to C++ that calls the simulator."""
