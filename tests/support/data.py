"""Outside test data, which is not part of the project."""

import os
from pathlib import Path

import pytest


def data_file(name):
    if not (folder := os.environ.get("XDSL_NV_TEST_DATA")):
        pytest.skip("needs the outside test data; set XDSL_NV_TEST_DATA to its folder")
    return Path(folder, name)
