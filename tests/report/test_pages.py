import json
import os
import re
import shutil
import subprocess
from functools import partial
from html import unescape

import pytest
from study_data import make_group

from mne_cumulative import make_report, run_study
from mne_cumulative.cli import main
from mne_cumulative.cli.output import analyse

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


def test_the_demo_is_the_paper_in_small(tmp_path):
    arguments = (
        "demo --participants 6 --n-concepts 28 --n-permutations 79 --quiet --out"
    )
    arguments = [*arguments.split(), str(tmp_path / "demo")]
    assert main(arguments) == 0
    assert main(arguments) == 1  # nothing is overwritten
    page = tmp_path / "demo" / "report.html"
    text = page.read_text(encoding="utf-8")
    assert (
        "simulated" in text
        and "79 permutations" in text
        and "Not available" not in text
    )
    seen = open_in_browser(page, tmp_path)
    titles = [title for title, _, _ in seen["sections"]]
    assert (titles[0], titles[-1]) == ("Findings", "Methods")
    figures = [title[7] for title, n_images, _ in seen["sections"] if n_images]
    assert list(dict.fromkeys(figures)) == list("12345678")
    assert {"Table 1", "Table 2"} <= {
        t[:7] for t, _, n_tables in seen["sections"] if n_tables
    }
    assert seen["overflow"] <= 0 and seen["requests"] == 0


def test_names_stay_text(tmp_path):
    participants, spaces = make_group(3)
    names = ["<b>x</b>", "=1+1", "../x"]
    participants = dict(zip(names, participants.values(), strict=True))
    spaces = dict(zip(["<i>$y^</i>$", "_z"], spaces.values(), strict=True))
    out = tmp_path / "out"
    analyse(participants, spaces, out, False, concepts="item", n_permutations=99)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;" in page and "Not available" not in page
    assert "<b>x" not in page and "<i>$y" not in page
    assert "\n'=1+1," in (out / "plateaus.csv").read_text()
    assert list(tmp_path.iterdir()) == [out] and len(list(out.glob("results/*/*"))) == 8


def test_noise_is_reported_as_noise():
    group = run_study(*make_group(2, signal=0), concepts="item", n_permutations=99)
    page = "".join(make_report(group).html)
    assert "no feature space beats chance" in page and "The plateau is at" not in page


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
def test_any_window_kind_alone_is_reported(windows):
    options = dict(concepts="item", n_permutations=9, tmax=0.02, windows=windows)
    page = "".join(make_report(run_study(*make_group(1), **options)).html)
    assert "Not available" in page and f"window kinds were {windows};" in page
