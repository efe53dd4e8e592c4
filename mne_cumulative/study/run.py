"""`run_study`: from participants' Epochs to a group result."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import mne

from .._docs import fill_doc
from .._files import PathLike, read_hdf5, write_hdf5
from .._folder import locked_folder
from .._options import takes_options
from ..decoding import Settings, read_decoding
from ..decoding.settings import Seed
from ..decoding.zero_shot import split_test_set
from ..features.space import FeatureSpace, check_spaces
from ..inputs import ConceptData
from ..rsa import read_rsa
from .decoding import Decoding
from .group import GroupResult
from .participants import NoiseCovs, Participants, check_alike, gather_participants
from .sample import check_no_gain
from .sources import Similarity, SourceRSA
from .store import Store

FORMAT_VERSION = 2
INDEX = "study.h5"
DEFAULT_SEED = 0  # fixed, so that a study resumes


@mne.verbose
@takes_options(Settings)
@fill_doc()
def run_study(
    participants: Participants,
    features: FeatureSpace | Mapping[str, FeatureSpace],
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    noise_cov: NoiseCovs = None,
    generalize: bool | None = None,
    no_gain: str = "nan",
    rsa: SourceRSA | None = None,
    rng: Seed = DEFAULT_SEED,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> GroupResult:
    """Decode each participant and the grand average, for several feature spaces.

    Parameters
    ----------
    participants : dict | list
        For each participant, Epochs, their file's name, or a function that returns
        them. The parts of a split file count as one. One participant's trials are in
        memory at a time. Participants may differ in bad channels and in missing
        concepts, but not in units or in their channels' names.
    features : FeatureSpace | dict of FeatureSpace
        The feature spaces, by name.
    out : path-like | None
        A folder in which each finished participant is saved. The same call then
        resumes an interrupted run; a result is reused only for the same data,
        features, settings and version. One run can use a folder at a time.
    overwrite : bool
        Whether ``out`` may hold a finished study with other data or settings. Its
        index is then replaced; the files in ``results`` are never removed.
    noise_cov : mne.Covariance | dict | None
        Whiten the channels with this covariance, or each participant's with their
        own (objects or file names), before decoding and grand averaging.
    generalize : bool | None
        Whether to add ``"generalizing"`` windows for the grand average. None adds
        them up to 150 concepts.
    no_gain : "nan" | "first"
        See :func:`find_plateau`.
    rsa : SourceRSA | None
        Add sensor RDMs, searchlights and their cluster tests.
    rng : int | numpy.random.Generator | None
        One seed for all participants, whose permutations must match for the group
        test. None draws a new one, so nothing is resumed.
    %(options)s
    n_jobs : int | None
        How many participants to analyse at once, through joblib and so on any of
        its backends. None takes them in turn, each with all cores.
    %(verbose)s

    Returns
    -------
    group : GroupResult
        The results, with methods for the group's tests, tables and figures.
    """
    spaces = {
        "features" if name is None else str(name): space
        for name, space in check_spaces(features).items()
    }
    check_no_gain(no_gain)
    recording, held_out = split_test_set(options.pop("test_set", None))
    if recording is not None:
        raise ValueError(
            "A study has one recording a participant, so test_set must list concepts. "
            "For a second recording, call decode for each and then combine_results."
        )
    settings = Settings(rng=rng, test_set=held_out, **options)
    with nullcontext() if out is None else locked_folder(out) as folder:
        sensors: dict[str, ConceptData] = {}
        data = gather_participants(
            participants, spaces, settings, noise_cov, sensors=sensors if rsa else None
        )
        check_alike(data)
        decoding = Decoding(data, spaces, settings, generalize)
        parts: list[Decoding | Similarity] = [decoding]
        if rsa is not None:
            parts.append(Similarity(rsa, data, sensors, spaces, settings.seed))
        fields: dict[str, Any] = dict(
            no_gain=no_gain,
            resampled=settings.resample,
            no_grand_average=decoding.no_grand_average,
        )
        index = fields | {k: v for part in parts for k, v in part.files().items()}
        is_new = folder is not None and _is_new(folder, index, overwrite)
        for part in parts:
            fields |= part.run(Store(folder), n_jobs)
        if folder is not None and is_new:
            write_hdf5(folder / INDEX, "study", FORMAT_VERSION, index, overwrite=True)
    return GroupResult(**fields)


def _is_new(folder: Path, index: dict[str, Any], overwrite: bool) -> bool:
    """Tell whether ``folder`` lacks this study's index, and may get it."""
    if not (folder / INDEX).exists():
        return True
    differs = read_hdf5(folder / INDEX, "study", FORMAT_VERSION) != index
    if differs and not overwrite:
        raise FileExistsError(
            f"{folder} holds a study with other data or settings. Choose another "
            "folder, or replace it with overwrite=True (--overwrite on the command "
            "line); results that still apply are reused."
        )
    return differs


def read_study(folder: PathLike) -> GroupResult:
    """Read a finished study.

    Parameters
    ----------
    folder : path-like
        The ``out`` folder of :func:`run_study`.

    Returns
    -------
    group : GroupResult
        The result.
    """
    root = Path(folder).expanduser()
    index = read_hdf5(root / INDEX, "study", FORMAT_VERSION)

    def read(files: Any, reader: Callable[[Path], object]) -> Any:
        if isinstance(files, dict):
            return {name: read(value, reader) for name, value in files.items()}
        return files and reader(root / files)

    return GroupResult(
        read(index["participants"], read_decoding),
        read(index["grand_average"], read_decoding),
        index["no_gain"],
        index["resampled"],
        read(index.get("rdms"), read_rsa),
        read(index.get("searchlights", {}), read_rsa),
        read(index.get("clusters", {}), read_rsa),
        index.get("no_grand_average"),
    )
