"""``mne-cumulative features``."""

from argparse import Namespace
from pathlib import Path

from mne.utils import logger

from .._files import check_writable, make_folder, safe_name
from ..features import FeatureSpace, cornet_features, word_features


def run(args: Namespace) -> None:
    """Write the features of words or of pictures."""
    for path, space in (_from_words if args.vectors else _from_pictures)(args).items():
        space.save(path, overwrite=args.overwrite)
        logger.info(f"Wrote {path}: {space}")


def _from_words(args: Namespace) -> dict[Path, FeatureSpace]:
    path = check_writable(args.out, args.overwrite)
    if path.suffix.lower() != ".npz":
        raise ValueError(f"For words, --out must end in .npz, got {path}.")
    entries = list(args.words or [])
    if args.words_from:
        entries += Path(args.words_from).read_text(encoding="utf-8-sig").splitlines()
    pairs = [entry.partition("=") for entry in entries if entry.strip()]
    if not pairs:
        raise ValueError("Give the concepts, with --words or --words-from.")
    words = {
        concept.strip(): word.split() for concept, _, word in pairs if word.strip()
    }
    concepts = [concept.strip() for concept, _, _ in pairs]
    return {path: word_features(concepts, args.vectors, words=words or None)}


def _from_pictures(args: Namespace) -> dict[Path, FeatureSpace]:
    if args.words or args.words_from:
        raise ValueError("--words and --words-from go with --vectors.")
    if Path(args.out).suffix.lower() == ".npz":
        if len(args.layers) > 1:
            raise ValueError("An .npz file holds one layer; give a folder as --out.")
        paths = {args.layers[0]: Path(args.out)}
    else:
        folder = make_folder(args.out)
        paths = {layer: folder / f"{safe_name(layer)}.npz" for layer in args.layers}
    for path in paths.values():
        check_writable(path, args.overwrite)
    spaces = cornet_features(
        args.pictures,
        weights=args.weights,
        layers=args.layers,
        recurrent_pass=args.recurrent_pass,
        batch_size=args.batch_size,
        device=args.device,
    )
    return {paths[layer]: space for layer, space in spaces.items()}
