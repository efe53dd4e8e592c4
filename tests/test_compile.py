import os
import subprocess
import sys

SCRIPT = """
from mne_cumulative._compile import compiled

@compiled
def double(x):
    return 2 * x

print(double(21))
"""


def test_compiles_where_no_cache_can_be_written(tmp_path):
    # No folder can be made under a file, not even by root.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    (tmp_path / "script.py").write_text(SCRIPT)
    names = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    run = subprocess.run(
        [sys.executable, tmp_path / "script.py"],
        env=os.environ | dict.fromkeys(names, str(blocked)),
        capture_output=True,
        text=True,
    )
    assert (run.stdout, run.stderr) == ("42\n", "")
