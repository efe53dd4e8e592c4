import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from mne_cumulative._files import atomic_path, check_writable, safe_name, write_csv
from mne_cumulative._folder import locked_folder, open_folder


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
    assert lines == ["'=a,b", "'=1+1,-1.5", "'-x,2", "dog,3", ",4"]
    names = [safe_name(text) for text in ("../x", "x", "/x", "..", "<b>x</b>", "")]
    assert len(set(names)) == 6 and not any(set(name) & set("./<") for name in names)


def test_a_folder_that_denies_writing_is_tried_once(tmp_path, monkeypatch):
    tries = []

    def deny(path, *args, **kwargs):
        tries.append(path)
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(PermissionError, match="Cannot"):
        patch.setattr(os, "open", deny)
        check_writable(tmp_path / "result.h5", False)
    assert len(tries) == 1


def write(folder, name, text, source):
    with folder.writing(name, source) as path:
        path.write_text(text)


def test_only_unchanged_own_files_are_replaced_or_removed(tmp_path):
    with open_folder(tmp_path / "a") as folder:
        for name in ("same", "edited", "old/same", "old/edited"):
            write(folder, name, "first", "run 1")
    out = shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copy)
    for name in ("edited", "old/edited", "users"):
        (out / name).write_text("mine")
    with open_folder(out) as folder:
        folder.check(["same", "new"], overwrite=True)
        for name, overwrite in (("same", False), ("edited", True), ("users", True)):
            with pytest.raises(FileExistsError, match=name):
                folder.check([name], overwrite)
        for name in ("same", "edited", "users"):
            write(folder, name, "second", "run 2")
        folder.remove_outdated("run 2")
    files = [path for path in out.rglob("[!.]*") if path.is_file()]
    assert {path.relative_to(out).as_posix(): path.read_text() for path in files} == {
        "same": "second",
        "edited": "mine",
        "old/edited": "mine",
        "users": "mine",
    }


def test_a_second_run_is_refused_until_the_first_is_killed(tmp_path):
    script = """
import sys
from mne_cumulative._folder import locked_folder
with locked_folder(sys.argv[1]):
    with locked_folder(sys.argv[1]):
        pass
    print(flush=True)
    sys.stdin.read()
"""
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as first:
        first.stdout.readline()
        with pytest.raises(OSError, match="Another run"), locked_folder(tmp_path):
            pass
        first.kill()
    with locked_folder(tmp_path):
        pass
    assert not list(tmp_path.iterdir())
