import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

from mne_cumulative.features.images import imagenet_input, list_images, read_image

GREY = np.array([[0, 60, 120], [180, 240, 255]], np.uint8)


@pytest.mark.parametrize("kind", ["L", "P", "RGB", "LA", "CMYK", "16-bit", "rotated"])
def test_pictures_are_read_as_shown(tmp_path, kind):
    fname = tmp_path / ("picture.tif" if kind == "CMYK" else "picture.png")
    if kind == "16-bit":
        Image.fromarray(GREY.astype(np.uint16) * 257).save(fname)
    elif kind == "rotated":
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        Image.fromarray(np.rot90(GREY)).save(fname, exif=exif)
    else:
        Image.fromarray(GREY).convert(kind).save(fname)
    assert_array_equal(read_image(fname, "white"), np.dstack([GREY] * 3))


def test_transparency_shows_the_background(tmp_path):
    fname = tmp_path / "picture.png"
    pixels = np.array([[[0, 0, 0, 0], [0, 0, 0, 128], [9, 9, 9, 255]]], np.uint8)
    Image.fromarray(pixels).save(fname)
    assert np.asarray(read_image(fname, "white"))[0, :, 0].tolist() == [255, 127, 9]
    Image.fromarray(GREY).convert("P").save(fname, transparency=0)
    assert read_image(fname, (1, 2, 3)).getpixel((0, 0)) == (1, 2, 3)


def test_imagenet_input():
    values = imagenet_input(Image.new("RGB", (10, 500), (255, 0, 51)))
    assert values.shape == (3, 224, 224)
    expected = [0.515 / 0.229, -0.456 / 0.224, -0.206 / 0.225]
    assert_allclose(values[:, 0, 0], expected, rtol=1e-5)


@pytest.fixture
def root(tmp_path):
    for name in ("dog/b.JPG", "dog/a.png", "cat/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(GREY).save(tmp_path / name)
    for name in ("dog/._a.png", "dog/Thumbs.db", "notes.txt", "licence.pdf"):
        (tmp_path / name).write_text("no picture")
    return tmp_path


def test_ways_to_give_pictures(root):
    def listed(images, concepts=None):
        paths, labels = list_images(images, concepts)
        return [f"{c}:{p.name}" for p, c in zip(paths, labels, strict=True)]

    assert listed(root) == ["cat:a.png", "dog:a.png", "dog:b.JPG"]
    assert listed(str(root), ["Dog", "Dog"]) == ["Dog:a.png", "Dog:b.JPG"]
    assert listed(root / "dog") == ["a:a.png", "b:b.JPG"]
    assert listed([root / "cat"]) == ["cat:a.png"]
    assert listed([root / "dog/b.JPG", root / "cat"], [7, 8]) == ["7:b.JPG", "8:a.png"]


def test_bad_pictures_are_named(root):
    with pytest.raises(ValueError, match="give concepts"):
        list_images([root / "dog/a.png"], None)
    with pytest.raises(ValueError, match="1 entries and concepts has 2"):
        list_images([root / "dog/a.png"], ["a", "b"])
    with pytest.raises(FileNotFoundError, match="cow.png"):
        list_images([root / "cow.png"], ["cow"])
    (root / "dog/c.svg").write_text("<svg/>")
    with pytest.raises(ValueError, match="Cannot read the picture.*c.svg"):
        list_images(root, None)
    (root / "cow").mkdir()
    with pytest.raises(ValueError, match="no pictures in.*cow"):
        list_images(root, None)
    Image.fromarray(GREY).save(root / "loose.png")
    with pytest.raises(ValueError, match="both folders and pictures"):
        list_images(root, None)


def write_tiff(fname, pixels, bits, white_is_zero=False):
    """Write one row of grey pixels, at any depth."""
    text = "".join(f"{value:0{bits}b}" for value in pixels)
    data = int(text, 2).to_bytes(len(text) // 8).ljust(16, b"\0")
    if bits == 16:
        data = np.array(pixels, "<u2").tobytes().ljust(16, b"\0")
    tags = {256: len(pixels), 257: 1, 258: bits, 262: 1 - white_is_zero, 273: 8}
    tags[279] = len(text) // 8
    table = b"".join(struct.pack("<2H2I", tag, 4, 1, n) for tag, n in tags.items())
    start = b"II*\0" + struct.pack("<I", 24)
    fname.write_bytes(start + data + struct.pack("<H", len(tags)) + table + bytes(4))


@pytest.mark.parametrize("bits, inverted", [(4, 0), (12, 0), (16, 0), (16, 1)])
def test_deep_tiff_spans_black_to_white(tmp_path, bits, inverted):
    white = 2**bits - 1
    write_tiff(tmp_path / "a.tif", [0, white // 3, white, 0], bits, inverted)
    expected = [255, 170, 0, 255] if inverted else [0, 85, 255, 0]
    assert (
        np.asarray(read_image(tmp_path / "a.tif", "white"))[0, :, 0].tolist()
        == expected
    )


def test_pgm_states_its_white(tmp_path):
    (tmp_path / "a.pgm").write_text("P2 3 1 1023 0 341 1023\n")
    pixels = np.asarray(read_image(tmp_path / "a.pgm", "white"))
    assert pixels[0, :, 0].tolist() == [0, 85, 255]


@pytest.mark.parametrize("dtype", ["int32", "float32", "uint16"])
def test_pictures_of_unknown_range_are_refused(tmp_path, dtype):
    Image.fromarray(GREY.astype(dtype)).save(tmp_path / "a.tif")
    with pytest.raises(ValueError, match="a.tif.*Save it with 8 bits"):
        read_image(tmp_path / "a.tif", "white")
