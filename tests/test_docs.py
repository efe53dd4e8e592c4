import re
import shlex
import textwrap
from pathlib import Path

import pandas as pd
import pytest

import mne_cumulative as mc
from mne_cumulative.cli import main
from mne_cumulative.cli.parser import make_parser

ROOT = Path(__file__).parents[1]
DOC = ROOT / "doc"
GUIDE = sorted(
    {DOC / "tutorial.rst", *DOC.glob("guide/*.rst")} - {DOC / "guide/index.rst"}
)
PYTHON_BLOCK = re.compile(
    r"^(\.\. not run\n\n)?\.\. code-block:: python\n((?:\n|    .*\n)+)", re.MULTILINE
)

pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")


def read(path):
    return path.read_text(encoding="utf-8")


def commands(path):
    text = read(path).replace("\\\n", "")
    lines = re.findall(r"^ *mne-cumulative (\w+ .*--out .*)$", text, re.MULTILINE)
    return [shlex.split(line) for line in lines]


def test_readme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = mc.simulate_study(n_concepts=36, tmax=0.3, snr=2, spacing="ico3", rng=0)
    study.epochs().save("sub-01-epo.fif")
    space = study.features["V1"]
    table = pd.DataFrame(space.vectors, index=space.concepts).add_prefix("unit")
    table.to_csv("features.csv", index_label="concept")

    (code,) = re.findall(r"```python\n(.*?)```", read(ROOT / "README.md"), re.DOTALL)
    exec(code, {})
    saved = mc.read_decoding("sub-01-decoding.h5")
    assert saved["cumulative"].information.pvalues_corrected[-1] < 0.05

    (command,) = commands(ROOT / "README.md")
    assert main([*command, "--n-permutations", "20", "--quiet"]) == 0
    formats = read(DOC / "formats.rst")
    assert [c for c in pd.read_csv("sub-01/decoding.csv") if c not in formats] == []


def test_readme_links():
    targets = re.findall(r"\]\((?!https:)(.*?)\)", read(ROOT / "README.md"))
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []


@pytest.mark.parametrize("page", GUIDE, ids=lambda page: page.stem)
def test_guide(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = read(page), {}
    blocks = list(PYTHON_BLOCK.finditer(text))
    assert len(blocks) == text.count("code-block:: python") > 0
    for block in blocks:
        # Blank lines in front give tracebacks the page's own line numbers.
        source = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        code = compile(source, str(page), "exec")
        if not block[1]:
            exec(code, namespace)


def test_the_commands_page_parses():
    parsed = [make_parser().parse_args(c) for c in commands(DOC / "commands.rst")]
    assert {args.command for args in parsed} == {"decode", "study", "features"}


def test_the_api_page_lists_every_public_name():
    entry = re.compile(r"^(?:   |\.\. data:: )(\w+)$", re.MULTILINE)
    listed = entry.findall(read(DOC / "api.rst"))
    assert sorted(listed) == sorted(mc.__all__)
