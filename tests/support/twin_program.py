"""The base of generators that write a kernel, and its serial meaning in Python, line by line."""

import itertools
import random


class TwinProgram:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), itertools.count()
        self.lines, self.python, self.indent = [], [], ""
        self.values = ["k1", "k7"]
        """The i32 values in scope."""

    def emit(self, mlir, python=None):
        self.lines.append(self.indent + mlir)
        self.python += [self.indent + python] if python else []

    def fresh(self):
        return f"v{next(self.numbers)}"

    def define(self, mlir, python):
        name = self.fresh()
        self.emit(f"%{name} = {mlir}", f"{name} = {python}")
        return name

    def load(self, buffer, indices, type):
        mlir = f"nv.load %{buffer}[{listed(indices)}] : {type}"
        return self.define(mlir, f"int({buffer}[{subscript(indices)}])")

    def store(self, value, buffer, indices, type):
        mlir = f"nv.store %{value}, %{buffer}[{listed(indices)}] : {type}"
        self.emit(mlir, f"{buffer}[{subscript(indices)}] = {value}")

    def inside(self, body):
        outer = self.values, self.indent
        self.values, self.indent = list(self.values), self.indent + "  "
        self.python.append(self.indent + "pass")
        body()
        self.values, self.indent = outer
        self.emit("}")


def listed(names):
    return ", ".join(f"%{name}" for name in names)


def subscript(names):
    return ", ".join(names) or "()"
