"""The commands, and the arguments that all of them have."""

from argparse import ArgumentParser
from collections.abc import Collection
from importlib import import_module

from .. import __version__

# Each is a module here, with ``add_arguments(parser)`` and ``run(args)``.
COMMANDS = {
    "demo": "Run the whole analysis on a simulated group.",
    "decode": "Decode features from one recording.",
    "study": "Analyse a group; an interrupted run resumes.",
    "features": "Make features files from pictures or words.",
}


def make_parser(needed: Collection[str] = COMMANDS) -> ArgumentParser:
    """Build the parser. A command's arguments, if ``needed``, take a second to load."""
    parser = ArgumentParser(
        prog="mne-cumulative",
        description="When, where and for how long does the brain gather information "
        "about a stimulus?",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in needed:
            module = import_module(f".{name}", __package__)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
        add = command.add_argument
        add("--overwrite", action="store_true", help="replace earlier, unedited output")
        add("--quiet", action="store_true", help="show no progress")
    return parser
