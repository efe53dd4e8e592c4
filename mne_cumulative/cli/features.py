"""``mne-cumulative features``, and the flags with which commands read features."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from functools import partial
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
    group.add_argument(
        "--confounds-from",
        metavar="FILE",
        help="take the columns --confounds from this table, not from the metadata; if "
        "it is a features file too, they are not features",
    )
    group.add_argument(
        "--categorical",
        nargs="+",
        metavar="COLUMN",
        help="its confounds that are codes",
    )


def _table_options(args: Namespace) -> dict[str, object]:
    from ..features.options import Reading

    options = {each.name: getattr(args, each.name) for each in fields(Reading)}
    return options | dict(categories=args.category_column)


def read_spaces(args: Namespace) -> "dict[str, FeatureSpace]":
    """Read the features files, each named after its stem."""
    from ..features import read_features

    spaces: dict[str, FeatureSpace] = {}
    for file in map(Path, args.features):
        if file.stem.casefold() in map(str.casefold, spaces):
            raise ValueError(f"Two features files are named {file.stem!r}; rename one.")
        options = _table_options(args)
        if (
            args.confounds_from
            and file.resolve() == Path(args.confounds_from).resolve()
        ):
            confounds = [*(args.confounds or ()), *(args.categorical or ())]
            options["ignore"] = [*(args.ignore or ()), *confounds]
        spaces[file.stem] = read_features(file, **options)
    return spaces


def find_confounds(args: Namespace) -> "FeatureSpace | list[str] | None":
    """Return the confounds: a table's columns, or else names of metadata columns."""
    from ..features import read_confounds
    from ..features.options import OF_FEATURES_ONLY

    if not args.confounds_from:
        if args.categorical:
            raise ValueError("--categorical goes with --confounds-from.")
        return args.confounds
    options = {
        k: v for k, v in _table_options(args).items() if k not in OF_FEATURES_ONLY
    }
    return read_confounds(
        args.confounds_from, args.confounds, categorical=args.categorical, **options
    )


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
    add = parser.add_argument
    add("--out", metavar="PATH", help="an .npz file or, for several layers, a folder")
    add = parser.add_argument_group("stimuli").add_argument
    add("--pictures", metavar="DIR", help="a folder of pictures for each concept")
    add("--words", nargs="+", metavar="WORD", help="concepts, or CONCEPT=TEXT")
    add("--words-from", metavar="FILE", help="a UTF-8 file with one such entry a line")
    group = parser.add_argument_group("model (default for pictures: CORnet-S)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--model", metavar="NAME", help="a Hugging Face model's name, or its folder")
    add("--vectors", metavar="FILE", help="a word2vec, GloVe or fastText file")
    add("--weights", metavar="FILE", help="a CORnet-S checkpoint (default: download)")
    add = group.add_argument
    add("--revision", help="of --model: a branch, tag or commit (default: the latest)")
    add("--list-layers", action="store_true", help="only list the layers of --model")
    add("--layers", nargs="+", metavar="LAYER", help="default: last, or V1 V2 V4 IT")
    add("--pooling", help="mean (default for --model), cls, last or none")
    add("--recurrent-pass", type=int, metavar="N", help="of CORnet-S (default: 0)")
    add("--batch-size", type=int, metavar="N", help="stimuli in a forward pass")
    add("--device", help="such as cuda (default: the CPU)")


def run(args: Namespace) -> None:
    """Write the features of words or of pictures, a file for each layer."""
    from mne.utils import logger

    from .._files import check_writable, safe_name
    from .._folder import open_folder
    from ..features import pretrained_layers

    if args.list_layers and args.model:
        for name, shape in pretrained_layers(
            args.model, revision=args.revision
        ).items():
            print(f"{name:6}", " x ".join(map(str, shape)))
        return
    _check(args)
    usual = ["last"] if args.model or args.vectors else ["V1", "V2", "V4", "IT"]
    layers = list(dict.fromkeys(args.layers or usual))
    if Path(args.out).suffix.lower() == ".npz":
        if len(layers) > 1:
            raise ValueError("An .npz file holds one layer; give a folder as --out.")
        path = check_writable(args.out, args.overwrite)
        (space,) = _make(args, layers)
        space.save(path, overwrite=args.overwrite)
        logger.info(f"Wrote {path}: {space}")
        return
    if args.vectors:
        raise ValueError(f"For --vectors, --out must end in .npz, got {args.out}.")
    names = [f"{safe_name(layer)}.npz" for layer in layers]
    with open_folder(args.out) as folder:
        folder.check(names, args.overwrite)
        for name, space in zip(names, _make(args, layers), strict=True):
            with folder.writing(name) as path:
                space.save(path)
            logger.info(f"Wrote {folder.path / name}: {space}")


def _check(args: Namespace) -> None:
    """Refuse flags that would have no effect, and a lack of those that are needed."""
    source = "--model" if args.model else "--vectors" if args.vectors else "CORnet-S"
    foreign = {
        "--model": ("recurrent_pass",),
        "--vectors": ("pictures", "revision", "list_layers", "layers", "pooling"),
        "CORnet-S": ("words", "words_from", "revision", "list_layers"),
    }
    for name in (name for name in foreign[source] if getattr(args, name)):
        raise ValueError(
            f"--{name.replace('_', '-')} does not go with {source}. Pictures go with "
            "--model or CORnet-S, and words with --model or --vectors."
        )
    if bool(args.pictures) == bool(args.words or args.words_from):
        raise ValueError(
            "Give the stimuli: either --pictures, or --words or --words-from."
        )
    if not args.out:
        raise ValueError("Give the file or folder to write, with --out.")


def _make(args: Namespace, layers: list[str]) -> "list[FeatureSpace]":
    from ..features import cornet_features, pretrained_features, word_features

    pairs = [] if args.pictures else _read_words(args)
    if args.vectors:
        words = {concept: text.split() for concept, text in pairs if text}
        return [word_features(list(dict(pairs)), args.vectors, words=words)]
    names = ("weights", "revision", "pooling", "recurrent_pass", "batch_size", "device")
    options = {n: value for n in names if (value := getattr(args, n)) is not None}
    options |= dict(images=args.pictures, layers=layers)
    if pairs:
        options["texts"] = [text or concept for concept, text in pairs]
        options["concepts"] = [concept for concept, _ in pairs]
    make = partial(pretrained_features, args.model) if args.model else cornet_features
    return list(make(**options).values())


def _read_words(args: Namespace) -> list[tuple[str, str]]:
    """Return each concept, and the text that stands for it or else ""."""
    entries = list(args.words or [])
    if args.words_from:
        entries += Path(args.words_from).read_text(encoding="utf-8-sig").splitlines()
    parts = [entry.partition("=") for entry in dict.fromkeys(entries) if entry.strip()]
    if not parts:
        raise ValueError("--words and --words-from hold no concepts.")
    return [(concept.strip(), text.strip()) for concept, _, text in parts]
