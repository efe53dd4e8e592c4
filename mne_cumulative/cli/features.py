"""``mne-cumulative features``, and the flags with which commands read features."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..features import FeatureSpace

# The package is imported inside the functions, so that --help need not wait for it.


def add_table_arguments(parser: ArgumentParser) -> None:
    """Add the options of `read_features`."""
    from .._options import add_arguments, number_or_text
    from ..features.options import Reading

    group = parser.add_argument_group("feature tables")
    add_arguments(group, Reading)  # type: ignore[arg-type]
    group.add_argument(
        "--category-column",
        type=number_or_text,
        metavar="COLUMN",
        help="the column of categories (default: one named 'category')",
    )


def read_spaces(args: Namespace) -> "dict[str, FeatureSpace]":
    """Read the features files, each named after its stem."""
    from ..features import read_features
    from ..features.options import Reading

    options = {each.name: getattr(args, each.name) for each in fields(Reading)}
    options["categories"] = args.category_column
    spaces: dict[str, FeatureSpace] = {}
    for file in map(Path, args.features):
        if file.stem.casefold() in map(str.casefold, spaces):
            raise ValueError(f"Two features files are named {file.stem!r}; rename one.")
        spaces[file.stem] = read_features(file, **options)
    return spaces


def name_flags(error: Exception) -> str:
    """Return a sentence with the flags of the options that an error names, if any."""
    names = (
        "category-column" if name == "categories" else name.replace("_", "-")
        for name in getattr(error, "options", ())
    )
    flags = " and ".join(f"--{name}" for name in names)
    return f" On the command line, see {flags}." if flags else ""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of ``features``."""
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--pictures", metavar="DIR", help="a folder of pictures for each concept")
    add("--vectors", metavar="FILE", help="a word2vec, GloVe or fastText file")
    add = parser.add_argument
    add("--out", required=True, metavar="PATH", help="an .npz file, or else a folder")
    add = parser.add_argument_group("words").add_argument
    add("--words", nargs="+", metavar="WORD", help="concepts, or CONCEPT=WORD")
    add("--words-from", metavar="FILE", help="a UTF-8 file with one such entry a line")
    add = parser.add_argument_group("networks").add_argument
    add("--weights", metavar="FILE", help="a CORnet-S checkpoint (default: download)")
    add("--layers", nargs="+", metavar="LAYER", help="default: V1 V2 V4 IT")
    add("--recurrent-pass", type=int, default=0, metavar="N", help="default: 0")
    add("--batch-size", type=int, default=8, metavar="N", help="default: 8")
    add("--device", help="such as cuda (default: the CPU)")


def run(args: Namespace) -> None:
    """Write the features of words or of pictures, a file for each layer."""
    from mne.utils import logger

    from .._files import check_writable, safe_name
    from .._folder import open_folder

    layers = ["words"] if args.vectors else args.layers or ["V1", "V2", "V4", "IT"]
    if Path(args.out).suffix.lower() == ".npz":
        if len(layers) > 1:
            raise ValueError("An .npz file holds one layer; give a folder as --out.")
        path = check_writable(args.out, args.overwrite)
        (space,) = _make(args, layers)
        space.save(path, overwrite=args.overwrite)
        logger.info(f"Wrote {path}: {space}")
        return
    if args.vectors:
        raise ValueError(f"For words, --out must end in .npz, got {args.out}.")
    names = [f"{safe_name(layer)}.npz" for layer in dict.fromkeys(layers)]
    with open_folder(args.out) as folder:
        folder.check(names, args.overwrite)
        for name, space in zip(names, _make(args, layers), strict=True):
            with folder.writing(name) as path:
                space.save(path)
            logger.info(f"Wrote {folder.path / name}: {space}")


def _make(args: Namespace, layers: list[str]) -> "list[FeatureSpace]":
    from ..features import cornet_features, word_features

    if args.vectors:
        pairs = _read_words(args)
        words = {concept: text.split() for concept, text in pairs if text}
        return [word_features(list(dict(pairs)), args.vectors, words=words)]
    if args.words or args.words_from:
        raise ValueError("--words and --words-from go with --vectors.")
    shared = ("weights", "recurrent_pass", "batch_size", "device")
    options = {name: getattr(args, name) for name in shared}
    return list(cornet_features(args.pictures, layers=layers, **options).values())


def _read_words(args: Namespace) -> list[tuple[str, str]]:
    """Return each concept, and the text that stands for it or else ""."""
    entries = list(args.words or [])
    if args.words_from:
        entries += Path(args.words_from).read_text(encoding="utf-8-sig").splitlines()
    parts = [entry.partition("=") for entry in entries if entry.strip()]
    if not parts:
        raise ValueError("Give the concepts, with --words or --words-from.")
    return [(concept.strip(), text.strip()) for concept, _, text in parts]
