"""Vectorview sensors over the template cortex, from files in MNE and nilearn.

Results are cached in the process and shared: copy them before handing them out.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np

# The surfaces are fsaverage5's, whose vertices are the first 10242 of fsaverage.
SUBJECT = "fsaverage"
SPACINGS = ("ico3", "ico4")
STIM_CHANNEL = "STI 014"

_HEMISPHERES = {"lh": "left", "rh": "right"}
_MNE_TEMPLATE = Path(str(files("mne"))) / "data" / "fsaverage"


def make_info(sfreq: float) -> mne.Info:
    """Describe the 306 Vectorview sensors and a stim channel."""
    sensors = mne.channels.read_meg_canonical_info("neuromag", verbose=False)
    info = mne.create_info(
        [*sensors.ch_names, STIM_CHANNEL], sfreq, [*sensors.get_channel_types(), "stim"]
    )
    for channel, sensor in zip(info["chs"], sensors["chs"], strict=False):
        channel.update(loc=sensor["loc"], coil_type=sensor["coil_type"])
    # Unless the helmet is raised, some sensors lie inside the skull.
    info["dev_head_t"] = mne.Transform(
        "meg", "head", mne.transforms.translation(z=0.05)
    )
    return info


@cache
def _surfaces() -> dict[str, str]:
    from nilearn.datasets import fetch_surf_fsaverage

    return fetch_surf_fsaverage("fsaverage5")  # ships with nilearn


def _read_surface(name: str, hemi: str) -> tuple[np.ndarray, ...]:
    import nibabel

    image = nibabel.load(_surfaces()[f"{name}_{_HEMISPHERES[hemi]}"])
    return tuple(array.data for array in image.darrays)


@contextmanager
def _subjects_dir() -> Iterator[Path]:
    """Lay the template's cortex out as a temporary FreeSurfer subject."""
    with TemporaryDirectory() as folder:
        surf = Path(folder, SUBJECT, "surf")
        surf.mkdir(parents=True)
        for hemi in _HEMISPHERES:
            sphere = _read_surface("sphere", hemi)
            mne.write_surface(surf / f"{hemi}.white", *_read_surface("white", hemi))
            mne.write_surface(surf / f"{hemi}.sphere", *sphere)
            mne.write_surface(surf / f"{hemi}.sphere.reg", *sphere)
        yield Path(folder)


@cache
def source_space(spacing: str) -> mne.SourceSpaces:
    """Set up sources on the white surface, without geodesic distances."""
    with _subjects_dir() as folder:
        return mne.setup_source_space(
            SUBJECT, spacing, subjects_dir=folder, add_dist=False, verbose=False
        )


@cache
def _conductor() -> mne.bem.ConductorModel:
    """Solve a single-layer BEM, on a coarse mesh for speed."""
    (skull,) = mne.read_bem_surfaces(
        _MNE_TEMPLATE / "fsaverage-inner_skull-bem.fif", verbose=False
    )
    with TemporaryDirectory() as folder:
        bem = Path(folder, SUBJECT, "bem")
        bem.mkdir(parents=True)
        mne.write_surface(bem / "inner_skull.surf", 1e3 * skull["rr"], skull["tris"])
        model = mne.make_bem_model(SUBJECT, 3, (0.3,), folder, verbose=False)
    return mne.make_bem_solution(model, verbose=False)


@cache
def forward_model(spacing: str) -> mne.Forward:
    """Compute the MEG forward model, with free source orientations."""
    return mne.make_forward_solution(
        make_info(1000.0),
        _MNE_TEMPLATE / "fsaverage-trans.fif",
        source_space(spacing),
        _conductor(),
        eeg=False,
        verbose=False,
    )


def morph_to_template(spacing: str) -> mne.SourceMorph:
    """Compute the morph from a participant's sources to the template's."""
    src = source_space(spacing)
    with _subjects_dir() as folder:
        return mne.compute_source_morph(
            src,
            SUBJECT,
            SUBJECT,
            subjects_dir=folder,
            smooth="nearest",
            src_to=src,
            verbose=False,
        )


def patch(name: str, centre: tuple[float, ...], radius: float) -> mne.BiHemiLabel:
    """Label the cortex around a point (right hemisphere, m) and its mirror image."""
    x, y, z = centre
    masks = [
        np.linalg.norm(hemi["rr"] - (side * x, y, z), axis=1) < radius
        for side, hemi in zip((-1, 1), source_space(SPACINGS[0]), strict=True)
    ]
    return _label(name, masks)


def medial_wall() -> mne.BiHemiLabel:
    """Label the vertices where the template has next to no grey matter (< 1 mm)."""
    masks = [_read_surface("thick", hemi)[0] < 1.0 for hemi in _HEMISPHERES]
    return _label("medial wall", masks)


def _label(name: str, masks: list[np.ndarray]) -> mne.BiHemiLabel:
    left, right = (
        mne.Label(
            np.flatnonzero(mask),
            surface["rr"][mask],
            hemi=hemi,
            name=f"{name}-{hemi}",
            subject=SUBJECT,
            verbose=False,
        )
        for hemi, mask, surface in zip(
            _HEMISPHERES, masks, source_space(SPACINGS[0]), strict=True
        )
    )
    return mne.BiHemiLabel(left, right, name=name)
