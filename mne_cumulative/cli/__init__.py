"""The ``mne-cumulative`` command."""

import sys
from collections.abc import Sequence
from importlib import import_module

from .parser import make_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = make_parser().parse_args(argv)
    try:
        # Importing MNE and scikit-learn takes a second, which --help need not.
        import matplotlib
        import mne

        matplotlib.use("Agg")
        with mne.use_log_level("WARNING" if args.quiet else "INFO"):
            import_module(f".{args.command}", __name__).run(args)
    except KeyboardInterrupt:
        resumes = " Run the same command to resume." * (
            args.command in ("study", "demo")
        )
        print(f"\nInterrupted. Finished files are intact.{resumes}", file=sys.stderr)
        return 130
    except (ValueError, OSError, MemoryError, ImportError) as error:
        print(f"mne-cumulative: error: {error}", file=sys.stderr)
        return 1
    return 0
