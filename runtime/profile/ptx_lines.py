"""The lines of a PTX text, with how often each ran."""

import re
from collections.abc import Mapping
from functools import cached_property

_LABEL = re.compile(r"\s*([\w$]+):")
_BRANCH = re.compile(r"\bbra(?:\.uni)?\s+([\w$]+)")


class ExecutedPtx:
    """Lines are counted from 1, as in `LaunchCounts` and in nvdisasm's line information."""

    def __init__(self, text: str, executions: Mapping[int, int]) -> None:
        self._lines = [line.partition("//")[0] for line in ("", *text.split("\n"))]
        self._executions = executions

    def executions(self, line: int) -> int:
        return self._executions.get(line, 0)

    def matching(self, pattern: str) -> dict[int, re.Match[str]]:
        """The lines that ran and in which `pattern` is found."""
        search = re.compile(pattern).search
        ran = (line for line, count in self._executions.items() if count)
        return {line: match for line in ran if (match := search(self._lines[line]))}

    def calls_of(self, function: str) -> list[int]:
        """The first line of each call that ran. NVRTC may put the name on the next."""
        calls = self.matching(r"\bcall\b")
        return [n for n in calls if re.search(rf"\b{function}\b", " ".join(self._lines[n : n + 2]))]

    @cached_property
    def _loops(self) -> list[range]:
        labels: dict[str, int] = {}
        loops: list[range] = []
        for number, line in enumerate(self._lines):
            if label := _LABEL.match(line):
                labels[label[1]] = number
            if (branch := _BRANCH.search(line)) and branch[1] in labels:
                loops.append(range(labels[branch[1]], number + 1))
        return loops

    def is_in_loop(self, line: int) -> bool:
        return any(line in loop for loop in self._loops)

    def iterations(self, line: int) -> float:
        """How often the line ran, on average, for each entry to the innermost loop around it."""
        loop = min((loop for loop in self._loops if line in loop), key=len, default=None)
        if loop is None:
            return 1
        # The instructions on either side run at least once for each entry.
        sides = range(loop.start - 1, 0, -1), range(loop.stop, len(self._lines))
        counts = [next((n for n in map(self.executions, side) if n), 0) for side in sides]
        return self.executions(line) / min((n for n in counts if n), default=1)
