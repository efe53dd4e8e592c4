"""The ``mne-cumulative`` command."""

import sys
from collections.abc import Sequence

from .features import name_flags
from .parser import make_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    try:
        args = make_parser(argv[:1]).parse_args(argv)
        import matplotlib
        import mne

        matplotlib.use("Agg")
        with mne.use_log_level("WARNING" if args.quiet else "INFO"):
            args.run(args)
    except KeyboardInterrupt:
        resumes = " Run the same command to resume." * (argv[0] in ("study", "demo"))
        print(f"\nInterrupted. Finished files are intact.{resumes}", file=sys.stderr)
        return 130
    except (ValueError, OSError, MemoryError, ImportError) as error:
        print(f"mne-cumulative: error: {error}{name_flags(error)}", file=sys.stderr)
        return 1
    return 0
