"""From the arguments that decode and study share to the functions' own."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..decoding import ZeroShotRegressor
from ..features import FeatureSpace, read_features

_MAX_TO_GENERALIZE = 150  # concepts; above it, the matrix takes far longer than curves
_TABLE_OPTIONS = (
    "labels",
    "vectors",
    "header",
    "skip_rows",
    "sep",
    "decimal",
    "encoding",
    "sheet",
)


def read_spaces(args: Namespace) -> dict[str, FeatureSpace]:
    """Read the features files, each named after its stem."""
    options = {name: getattr(args, name) for name in (*_TABLE_OPTIONS, "n_components")}
    options["header"] = {"yes": True, "no": False, None: None}[args.header]
    options["sep"] = "\t" if args.sep == r"\t" else args.sep
    spaces: dict[str, FeatureSpace] = {}
    for file in map(Path, args.features):
        if file.stem.casefold() in map(str.casefold, spaces):
            raise ValueError(f"Two features files are named {file.stem!r}; rename one.")
        one_variable = args.vectors and file.suffix.lower() in (".npz", ".mat")
        options["vectors"] = args.vectors[0] if one_variable else args.vectors
        try:
            spaces[file.stem] = read_features(file, **options)
        except ValueError as error:
            named = [
                name for name in _TABLE_OPTIONS if re.search(rf"\b{name}=", str(error))
            ]
            flags = " and ".join(f"--{name.replace('_', '-')}" for name in named)
            hint = f" On the command line, that is {flags}." if named else ""
            raise ValueError(f"{error}{hint}") from error
    return spaces


def generalizes(args: Namespace, spaces: dict[str, FeatureSpace]) -> bool:
    """Tell whether to add the generalization matrix to the default windows."""
    fewest = min(len(space.labels) for space in spaces.values())
    return args.windows is None and fewest <= _MAX_TO_GENERALIZE


def decoding_options(args: Namespace) -> dict[str, Any]:
    """Return the arguments that `decode` and `run_study` both take."""
    same = (
        *("concepts", "picks", "tmin", "tmax", "bin_width", "window_width", "scoring"),
        *("n_permutations", "permute", "correction", "cv", "categories", "n_jobs"),
    )
    return dict(
        {name: getattr(args, name) for name in same},
        windows=args.windows or ["sliding", "cumulative"],
        estimator=ZeroShotRegressor(
            alphas=args.alphas, alpha_per_target=args.alpha_per_target
        ),
        test_set=args.hold_out,
        rng=args.seed,
    )
