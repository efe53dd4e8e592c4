import subprocess
import sys

import pandas as pd
import pytest

from mne_cumulative._files import atomic_path, check_writable, safe_name, write_csv


def test_an_interrupted_write_keeps_the_earlier_file(tmp_path):
    fname = tmp_path / "result.h5"
    fname.write_text("earlier")
    with (
        pytest.raises(KeyboardInterrupt),
        atomic_path(fname, overwrite=True) as partial,
    ):
        partial.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [fname] and fname.read_text() == "earlier"


def test_a_full_disk_keeps_the_earlier_file(tmp_path):
    pytest.importorskip("resource")
    fname = tmp_path / "result.h5"
    fname.write_text("earlier")
    script = """
import resource, sys, numpy
from mne_cumulative._files import write_hdf5
resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))
write_hdf5(sys.argv[1], "x", 1, {"a": numpy.ones(10**5)}, overwrite=True)
"""
    done = subprocess.run([sys.executable, "-c", script, fname], capture_output=True)
    assert (
        done.returncode == 1 and b"earlier file of that name is intact" in done.stderr
    )
    assert list(tmp_path.iterdir()) == [fname] and fname.read_text() == "earlier"


def test_an_unwritable_folder_is_named(tmp_path):
    with pytest.raises(OSError, match="Cannot write in the folder .*absent"):
        check_writable(tmp_path / "absent" / "result.h5", False)


def test_text_stays_text(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "-x", "dog", None], "b": [-1.5, 2, 3, 4]})
    write_csv(frame, tmp_path / "t.csv", overwrite=False)
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'=a,b", "'=1+1,-1.5", "'-x,2.0", "dog,3.0", ",4.0"]
    names = [safe_name(text) for text in ("../x", "x", "/x", "..", "<b>x</b>", "")]
    assert len(set(names)) == 6 and not any(set(name) & set("./<") for name in names)
