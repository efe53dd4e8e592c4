"""Find pictures, and read them as a viewer shows them."""

import mimetypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ..inputs import as_labels, match_labels

_SIZE = (224, 224)
_MEANS = np.array([0.485, 0.456, 0.406], np.float32)
_SDS = np.array([0.229, 0.224, 0.225], np.float32)


def list_images(images: Any, concepts: Any) -> tuple[list[Path], np.ndarray]:
    """Get the picture files and each one's concept, and check that all open."""
    if isinstance(images, str | os.PathLike):
        sources, labels = _list_root(Path(images).expanduser(), concepts)
    else:
        sources = [Path(source).expanduser() for source in images]
        if concepts is None and not all(source.is_dir() for source in sources):
            raise ValueError("For a list of picture files, give concepts: one a file.")
        labels = [s.name for s in sources] if concepts is None else as_labels(concepts)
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


def _list_root(root: Path, concepts: Any) -> tuple[list[Path], Any]:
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
            if image.mode == "F":
                raise OSError("its pixels are floats, whose range is not known")
            yield image
    except OSError as error:
        raise ValueError(f"Cannot read the picture {path}: {error}") from error


def read_image(path: Path, background: Any) -> Image.Image:
    """Read a picture as upright RGB, with ``background`` behind what is transparent."""
    with _open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip at 255
        levels = np.rint(np.asarray(image) / 257).clip(0, 255)
        image = Image.fromarray(levels.astype(np.uint8))
    if image.has_transparency_data:
        canvas = Image.new("RGBA", image.size, background)
        image = Image.alpha_composite(canvas, image.convert("RGBA"))
    return image.convert("RGB")


def imagenet_input(image: Image.Image) -> np.ndarray:
    """Resize without cropping and normalise, to shape (3, 224, 224)."""
    pixels = np.asarray(image.resize(_SIZE, Image.Resampling.BILINEAR), np.float32)
    return ((pixels / 255 - _MEANS) / _SDS).transpose(2, 0, 1)
