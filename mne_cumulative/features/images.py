"""Find pictures, and read them as a viewer shows them."""

import mimetypes
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from .._files import PathLike
from ..inputs import Labels, as_labels, match_labels

Pictures = PathLike | Iterable[PathLike]
Colour = str | tuple[int, int, int]
_SIZE = (224, 224)
_MEANS = np.array([0.485, 0.456, 0.406], np.float32)
_SDS = np.array([0.229, 0.224, 0.225], np.float32)


def list_images(
    images: Pictures, concepts: Labels | None
) -> tuple[list[Path], np.ndarray]:
    """Get the picture files and each one's concept, and check that all open."""
    if isinstance(images, str | os.PathLike):
        sources, labels = _list_root(Path(images).expanduser(), concepts)
    else:
        sources = [Path(source).expanduser() for source in images]
        if concepts is None and not all(source.is_dir() for source in sources):
            raise ValueError("For a list of picture files, give concepts: one a file.")
        labels = (
            [s.name for s in sources] if concepts is None else list(as_labels(concepts))
        )
        if len(labels) != len(sources):
            raise ValueError(
                f"images has {len(sources)} entries and concepts has {len(labels)}; "
                "give one concept for each."
            )
    paths: list[Path] = []
    counts = []
    for source in sources:
        files = _pictures_in(source) if source.is_dir() else [source]
        if not files:
            raise ValueError(f"There are no pictures in {source}.")
        paths += files
        counts.append(len(files))
    if not paths:
        raise ValueError("images is empty.")
    for path in paths:
        with _open(path):
            pass
    return paths, np.repeat(as_labels(labels), counts)


def _list_root(root: Path, concepts: Labels | None) -> tuple[list[Path], list]:
    """Get a folder's subfolders, or else its pictures, and their concepts."""
    if not root.is_dir():
        raise NotADirectoryError(
            f"{root} is not a folder. images must be a folder or a list of paths."
        )
    folders = [path for path in _visible(root) if path.is_dir()]
    files = _pictures_in(root)
    if folders and files:
        raise ValueError(
            f"{root} holds both folders and pictures, such as {files[0].name}. Put "
            "each picture in its concept's folder."
        )
    if not folders and not files:
        raise ValueError(f"There are no pictures in {root}.")
    sources = folders or files
    names = [path.name if folders else path.stem for path in sources]
    if concepts is None:
        return sources, names
    wanted = list(dict.fromkeys(as_labels(concepts).tolist()))
    distinct = list(dict.fromkeys(names))
    matched = match_labels(wanted, distinct, what="pictures")
    label_of = {distinct[i]: label for i, label in zip(matched, wanted, strict=True)}
    kept = [i for i, name in enumerate(names) if name in label_of]
    return [sources[i] for i in kept], [label_of[names[i]] for i in kept]


def _visible(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__")))


def _pictures_in(folder: Path) -> list[Path]:
    # Pictures that Pillow cannot read are listed too, to be refused by name.
    known = Image.registered_extensions()
    return [
        path
        for path in _visible(folder)
        if path.is_file()
        and (
            known.get(path.suffix.lower()) in Image.OPEN
            or (mimetypes.guess_type(path.name)[0] or "").startswith("image/")
        )
    ]


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no picture {path}.")
    try:
        with Image.open(path) as image:
            # Pillow stretches a PGM file's stated range to 16 bits.
            if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):
                raise OSError(
                    "its pixels are floats, signed or of 32 bits, so it does not say "
                    "which value is white. Save it with 8 bits a channel."
                )
            yield image
    except OSError as error:
        raise ValueError(f"Cannot read the picture {path}: {error}") from error


def read_image(path: Path, background: Colour) -> Image.Image:
    """Read a picture as upright RGB, with ``background`` behind what is transparent."""
    with _open(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I"):  # deep grey, which Pillow would clip at 255
            tags = getattr(stored, "tag_v2", {})
            (bits,) = tags.get(ExifTags.Base.BitsPerSample, (16,))
            values = np.asarray(image)
            levels = np.rint(values / (2**bits - 1) * 255).astype(np.uint8)
            if levels.max() <= 1 < values.max():
                raise OSError(
                    f"its {bits}-bit pixels reach only {values.max()}, so it would "
                    "show as black. Save it with 8 bits a channel."
                )
            white_is_zero = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
            image = Image.fromarray(~levels if white_is_zero else levels)
    if image.has_transparency_data:
        canvas = Image.new("RGBA", image.size, background)
        image = Image.alpha_composite(canvas, image.convert("RGBA"))
    return image.convert("RGB")


def imagenet_input(image: Image.Image) -> np.ndarray:
    """Resize without cropping and normalise, to shape (3, 224, 224)."""
    pixels = np.asarray(image.resize(_SIZE, Image.Resampling.BILINEAR), np.float32)
    return ((pixels / 255 - _MEANS) / _SDS).transpose(2, 0, 1)
