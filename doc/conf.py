"""Sphinx settings. Neither the build nor the pages need the internet."""

import os
import re
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import mne
from docutils import nodes
from docutils.parsers.rst import Directive
from sphinx.application import Sphinx

import mne_cumulative
from mne_cumulative.cli.parser import make_parser

project = "mne-cumulative"
copyright = "The mne-cumulative developers"
release = mne_cumulative.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "py:obj"
autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = project
html_static_path = ["_static"]
html_css_files = ["style.css"]
html_show_sourcelink = False
html_sidebars = {"install": []}
html_theme_options = {"header_links_before_dropdown": 6}


def _examples_to_run() -> str:
    """Match the examples that need no download, unless downloads are allowed."""
    names = [r"plot_\w+"]
    for path in (Path(__file__).parents[1] / "examples").glob("download_*.py"):
        datasets = re.findall(r"(\w+)\.data_path\(", path.read_text(encoding="utf-8"))
        on_disk = datasets and all(map(mne.datasets.has_dataset, datasets))
        if on_disk or os.environ.get("MNE_CUMULATIVE_DOWNLOADS"):
            names.append(path.stem)
    return rf"[\\/]({'|'.join(names)})\.py$"


sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": _examples_to_run(),
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "remove_config_comments": True,
}


class CommandHelp(Directive):
    """Show what ``mne-cumulative COMMAND --help`` prints."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        """Return the help as a literal block."""
        with redirect_stdout(StringIO()) as output, suppress(SystemExit):
            make_parser().parse_args([self.arguments[0], "--help"])
        return [nodes.literal_block(text=output.getvalue(), language="text")]


def setup(app: Sphinx) -> None:
    """Add the directive of the commands' page."""
    os.environ["COLUMNS"] = "80"  # argparse wraps to the terminal
    app.add_directive("command-help", CommandHelp)
