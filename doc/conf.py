"""Sphinx settings. Neither the build nor the pages need the internet."""

import os
import sys
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import mne
from docutils import nodes
from docutils.parsers.rst import Directive
from sphinx.application import Sphinx

import mne_cumulative
from mne_cumulative.cli.parser import make_parser
from mne_cumulative.features.cornet import WEIGHTS_URL

sys.path.insert(0, str(Path(__file__).parent))  # for gallery_order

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
add_module_names = False
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "pydata_sphinx_theme"
html_title = project
html_static_path = ["_static"]
html_css_files = ["style.css"]
html_show_sourcelink = False
html_sidebars = {"install": []}
html_theme_options = {"header_links_before_dropdown": 6}


def _examples_to_run() -> str:
    """Match the examples that need no download, unless downloads are allowed."""
    # mne.datasets.has_dataset would create MNE's data folder.
    mne_data = mne.get_config("MNE_DATASETS_KILOWORD_PATH") or mne.get_config(
        "MNE_DATA", "~/mne_data"
    )
    downloads = {"kiloword": Path(mne_data).expanduser() / "MNE-kiloword-data"}
    with suppress(ImportError):
        from torch.hub import get_dir

        downloads["cornet"] = Path(get_dir(), "checkpoints", Path(WEIGHTS_URL).name)
    names = [r"plot_\w+"]
    names += [rf"download_\d+_{n}" for n, path in downloads.items() if path.exists()]
    if os.environ.get("MNE_CUMULATIVE_DOWNLOADS"):
        names.append(r"download_\w+")
    return rf"[\\/]({'|'.join(names)})\.py$"


sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": _examples_to_run(),
    "within_subsection_order": "gallery_order.downloads_last",
    "download_all_examples": False,
    "remove_config_comments": True,
    "write_computation_times": False,  # those pages load scripts from the internet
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
