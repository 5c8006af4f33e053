import os
import subprocess
import sys

import pytest

from xdsl_nv.runtime.compile.cache import Cache


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path, limit=1000)


def test_each_key_is_built_once(cache):
    found = [cache.get(key, text.encode) for key, text in ((["a", "b"], "1"), (["ab"], "2"))]
    assert [*found, cache.get(["a", "b"], pytest.fail)] == [b"1", b"2", b"1"]


@pytest.mark.parametrize(
    "damage",
    [lambda d: b"", lambda d: d[:-1], lambda d: d + b"!", lambda d: d.replace(b"go", b"no")],
)
def test_a_damaged_entry_is_rebuilt(cache, damage):
    cache.get(["a"], lambda: b"good")
    (entry,) = cache.folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [cache.get(["a"], lambda: b"again"), cache.get(["a"], pytest.fail)] == [b"again"] * 2


def test_the_least_recently_used_go_first_and_other_files_stay(cache):
    (cache.folder / "notes.txt").write_bytes(bytes(5000))
    for key in "abac":
        for path in cache.folder.iterdir():
            os.utime(path, (path.stat().st_mtime - 10,) * 2)
        cache.get([key], lambda: bytes(400))
    cache.get(["too large"], lambda: bytes(2000))
    assert len(list(cache.folder.iterdir())) == 3
    assert [len(cache.get([key], bytes)) for key in "acb"] == [400, 400, 0]


def python(script, folder):
    prelude = f"""
import os, pathlib
from xdsl_nv.runtime.compile.cache import Cache
cache = Cache(pathlib.Path({str(folder)!r}), 300_000)
"""
    return subprocess.Popen([sys.executable, "-c", prelude + script])


def test_processes_share_it_while_they_evict_each_others_entries(tmp_path):
    script = """
import warnings; warnings.simplefilter("error")
for n in range(400):
    data = bytes([n % 7]) * 100_000
    assert cache.get([str(n % 7)], lambda: data) == data
"""
    assert [process.wait() for process in [python(script, tmp_path) for _ in range(3)]] == [0] * 3
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 300_000


def test_a_kill_in_the_middle_of_a_write_leaves_no_entry(cache):
    script = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
cache.get(["a"], lambda: bytes(500))
"""
    assert python(script, cache.folder).wait() < 0
    (half_written,) = cache.folder.iterdir()
    os.utime(half_written, (0, 0))
    assert cache.get(["a"], lambda: b"whole") == b"whole"
    assert not half_written.exists()


def test_an_unusable_folder_costs_only_a_warning(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="set XDSL_NV_CACHE_DIR"):
        assert Cache(tmp_path / "file", 1000).get(["a"], lambda: b"built") == b"built"
