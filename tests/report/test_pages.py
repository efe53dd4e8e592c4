import base64
import json
import os
import re
import shutil
import subprocess
from functools import partial
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import pytest
from matplotlib.figure import Figure
from report_text import read, read_report
from study_data import make_group

from mne_cumulative import decode, make_report, read_decoding, read_study, run_study
from mne_cumulative._folder import open_folder
from mne_cumulative.cli import main
from mne_cumulative.cli.output import analyse
from mne_cumulative.report import findings, write_report

PROBE = """<script>addEventListener("load", () => {
  const sections = [...document.querySelectorAll("#content > .accordion-item")];
  document.title = JSON.stringify({
    overflow: document.documentElement.scrollWidth - innerWidth,
    requests: performance.getEntriesByType("resource").length,
    sections: sections.map(section => [
      section.querySelector(".accordion-header a").textContent,
      [...section.querySelectorAll("img")].filter(i => i.naturalWidth > 300).length,
      section.querySelectorAll("table").length])});
})</script></body>"""


def open_in_browser(page, folder):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "Chromium is not installed"
        )
    probed = folder / "probed.html"
    before, _, after = page.read_text(encoding="utf-8").rpartition("</body>")
    probed.write_text(before + PROBE + after, encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-sync dump-dom"
    flags += (
        " disable-background-networking disable-component-update window-size=500,800"
    )
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = [browser, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={folder / 'profile'}", probed.as_uri()]
    dom = subprocess.run(
        command, capture_output=True, check=True, timeout=120
    ).stdout.decode()
    return json.loads(unescape(re.search(r"<title>(\{.*?)</title>", dom)[1]))


def test_the_demo_answers_every_question(tmp_path):
    arguments = (
        "demo --participants 6 --n-concepts 28 --n-permutations 99 --quiet --out"
    )
    arguments = [*arguments.split(), str(tmp_path / "demo")]
    assert main(arguments) == 0
    assert main(arguments) == 1  # nothing is overwritten
    page = tmp_path / "demo" / "report.html"
    text = read(page.read_text(encoding="utf-8").partition('id="content"')[2])
    assert "simulated" in text and "permuted 99 times" in text
    questions = ["Is there information?", "From when?", "Does it accumulate?"]
    questions += ["Which feature space explains more?", "Where is the"]
    assert sorted(questions, key=text.index) == questions
    assert "Table 1" not in text and "mixed model" not in text
    assert "hold for these concepts only" in text
    seen = open_in_browser(page, tmp_path)
    titles = [title for title, _, _ in seen["sections"]]
    assert (titles[0], titles[-1]) == ("Findings", "Methods")
    n_images = sum(count for _, count, _ in seen["sections"])
    assert n_images == len(list(page.parent.glob("figures/*.svg"))) >= 10
    assert all(images or tables for _, images, tables in seen["sections"][1:])
    assert seen["overflow"] <= 0 and seen["requests"] == 0


def test_names_stay_text(tmp_path):
    participants, spaces = make_group(3)
    names = ["<b>x</b>", "=1+1", "../x"]
    participants = dict(zip(names, participants.values(), strict=True))
    spaces = dict(zip(["<i>$y^</i>$", "../{z}"], spaces.values(), strict=True))
    out = tmp_path / "out"
    analyse(participants, spaces, out, False, concepts="item", n_permutations=99)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;" in page and "../{z}" in page
    assert "<b>x" not in page and "<i>$y" not in page
    assert "\n'=1+1," in (out / "coverage.csv").read_text()
    assert list(tmp_path.iterdir()) == [out]
    figure = ElementTree.parse(out / "figures" / "decoding.svg")
    assert set(spaces) <= set(figure.getroot().itertext())


def test_each_figure_is_drawn_once_for_the_page_and_its_file(tmp_path, monkeypatch):
    participants, spaces = make_group(1)
    results = decode(participants["p0"], spaces, concepts="item", n_permutations=39)
    saved, save = [], Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda *a, **k: saved.append(save(*a, **k)) or None
    )
    with open_folder(tmp_path) as folder:
        assert write_report(folder, results, spaces) == findings(results)
    files = sorted(tmp_path.glob("figures/*"))
    names = ["decoding", "similarity-of-the-features", "the-method"]
    assert [file.name for file in files] == [f"{name}.svg" for name in names]
    assert len(saved) == 3 and not plt.get_fignums()
    page = (tmp_path / "report.html").read_bytes()
    assert all(base64.b64encode(file.read_bytes()) in page for file in files)


def test_the_papers_tables_are_labelled_and_only_given_on_request():
    options = dict(concepts="item", n_permutations=99, generalize=False, cv=5)
    group = run_study(*make_group(3), paper=True, no_gain="first", **options)
    text = read_report(group)
    for label in ("Figure 2", "Figure 3", "Figure 4", "Figure 5", "Table 1", "Table 2"):
        assert f"The paper's {label}" in text
    assert "draw no conclusion" in text and "given the first window" in text
    assert "decoder refitted under each permutation" in text
    assert "information test" not in text and "population" not in text


def test_an_interrupted_overwrite_loses_nothing_and_is_completed(tmp_path, monkeypatch):
    run = partial(analyse, *make_group(2), tmp_path, concepts="item", generalize=False)
    run(False, n_permutations=0, tmax=0.02)
    before = (tmp_path / "curves.csv").read_text()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("mne_cumulative.cli.output.write_csv", lambda *a, **k: 1 / 0)
        run(True, n_permutations=0, tmax=0.04)
    assert (tmp_path / "curves.csv").read_text() == before
    run(False, n_permutations=0, tmax=0.04)
    assert ",0.04," in (tmp_path / "curves.csv").read_text()
    (tmp_path / "curves.csv").write_text("edited")
    run(False, n_permutations=0, tmax=0.04)
    assert (tmp_path / "curves.csv").read_text() == "edited"


@pytest.mark.parametrize("windows", ["sliding", "generalizing", "cumulative"])
@pytest.mark.parametrize("n_participants, n_permutations", [(1, 9), (2, 0), (5, 39)])
def test_any_window_kind_alone_is_reported(windows, n_participants, n_permutations):
    group = run_study(
        *make_group(n_participants),
        concepts="item",
        n_permutations=n_permutations,
        tmax=0.04,
        windows=windows,
        generalize=False,
        cv=4,
    )
    text = read_report(group)
    assert f"We decoded from {windows} windows (" in text
    assert ("was tested against chance" in text) == (n_permutations == 0)
    assert windows == "cumulative" or "plateau" not in text


def test_files_of_version_1_rest_on_the_refit_test():
    folder = Path(__file__).parents[1] / "data"
    for saved in (
        read_decoding(folder / "decoding-v1.h5"),
        read_study(folder / "study-v1"),
    ):
        text = read_report(saved)
        assert "decoder refitted under each permutation" in text
        assert "undecided (needs at least" in text
        for absent in ("information test", "left out", "check", "accumulate"):
            assert absent not in text


def test_other_things_are_refused():
    with pytest.raises(TypeError, match="DecodingResult"):
        make_report({"a": 1})
