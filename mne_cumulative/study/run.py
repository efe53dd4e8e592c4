"""`run_study`: from participants' Epochs to a group result."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import mne

from .._docs import fill_doc
from .._files import PathLike, read_hdf5, write_hdf5
from .._folder import locked_folder
from .._options import takes_options
from .._progress import bar, part
from ..arrivals import read_arrivals
from ..decoding import Settings, TrialSettings, read_decoding
from ..decoding.settings import Seed
from ..decoding.trials import PerTrial
from ..decoding.zero_shot import split_test_set
from ..features.space import FeatureSpace, check_spaces
from ..rsa import read_rsa
from .concepts import ConfoundsLeftIn, Decoding, Timing
from .group import GroupResult
from .participants import (
    Gathered,
    NoiseCovs,
    Participants,
    check_alike,
    gather_participants,
)
from .sample import check_no_gain
from .sources import Similarity, SourceRSA
from .store import Part, Store
from .targets import Targets, target_options

FORMAT_VERSION = 2
INDEX = "study.h5"
DEFAULT_SEED = 0  # fixed, so that a study resumes
# The index has a group result's fields; these hold the names of files.
_READERS: dict[str, Callable[[Path], object]] = {
    **dict.fromkeys(("participants", "grand_average"), read_decoding),
    **dict.fromkeys(("rdms", "sensor_rsa", "searchlights", "clusters"), read_rsa),
    "arrivals": read_arrivals,
}


@mne.verbose
@takes_options(Settings)
@fill_doc()
def run_study(
    participants: Participants,
    features: FeatureSpace | Mapping[str, FeatureSpace] | PerTrial = None,
    *,
    target: PerTrial = None,
    groups: PerTrial = None,
    pseudo_trials: int | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    noise_cov: NoiseCovs = None,
    generalize: bool | None = None,
    no_gain: str | None = None,
    arrivals: bool = True,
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
    features : FeatureSpace | dict of FeatureSpace | None
        The feature spaces, by name. Without them, a target is decoded from single
        trials, and there is no grand average.
    target, groups, pseudo_trials
        As in :func:`decode_trials`, whose ``estimator``, ``scoring`` and ``cv`` then
        apply. The target may also stand in the place of ``features``.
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
    no_gain : "nan" | "first" | None
        For the paper's tables; see :func:`find_plateau`. None is ``"first"`` with
        ``paper=True``, and else ``"nan"``.
    arrivals : bool
        Whether to add :func:`find_arrivals` for the group.
    rsa : SourceRSA | None
        Add sensor RDMs and searchlights, with their group tests.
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

    Examples
    --------
    >>> group = run_study(files, spaces, concepts="word", out="study")  # doctest: +SKIP
    >>> group.population_ranges()["text"]  # doctest: +SKIP
    >>> group.plot()  # doctest: +SKIP
    """
    settings: Settings | TrialSettings
    options |= dict(groups=groups, pseudo_trials=pseudo_trials)
    if isinstance(features, FeatureSpace | Mapping) and target is None:
        settings = _concept_settings(rng=rng, **options)
        spaces = {
            "features" if name is None else str(name): space
            for name, space in check_spaces(features).items()
        }
    elif (features is None or target is None) and not (rsa or generalize):
        target = features if target is None else target
        settings = TrialSettings(**target_options(target=target, rng=rng, **options))
    else:
        raise TypeError("A target goes with none of features, rsa and generalize.")
    paper = isinstance(settings, Settings) and settings.paper
    check_no_gain(no_gain := no_gain or ("first" if paper else "nan"))
    with nullcontext() if out is None else locked_folder(out) as folder:
        parts: Sequence[Part]
        if isinstance(settings, TrialSettings):
            parts = [Targets(participants, noise_cov, settings)]
        else:
            extras = dict(keep_noise=settings.denoise, rsa=bool(rsa), arrivals=arrivals)
            found = gather_participants(
                participants, spaces, settings, noise_cov, **extras
            )
            parts = _plan(found, spaces, settings, generalize, rsa)
        fields: dict[str, Any] = dict(no_gain=no_gain, resampled=settings.resample)
        index = fields | {k: v for each in parts for k, v in each.files().items()}
        is_new = folder is not None and _is_new(folder, index, overwrite)
        for each in parts:
            fields |= each.run(Store(folder), n_jobs)
        if folder is not None and is_new:
            write_hdf5(folder / INDEX, "study", FORMAT_VERSION, index, overwrite=True)
    return GroupResult(**fields)


def _concept_settings(**options: Any) -> Settings:
    if any(options.pop(name, None) is not None for name in ("groups", "pseudo_trials")):
        raise TypeError("groups and pseudo_trials go with a target, not with features.")
    recording, held_out = split_test_set(options.pop("test_set", None))
    if recording is not None:
        raise ValueError(
            "A study has one recording a participant, so test_set must list concepts. "
            "For a second recording, call decode for each and then combine_results."
        )
    return Settings(test_set=held_out, **options)


@bar("Checking")
@part(0)
def _plan(
    found: Gathered,
    spaces: Mapping[str, FeatureSpace],
    settings: Settings,
    generalize: bool | None,
    rsa: SourceRSA | None,
) -> list[Part]:
    check_alike(found.data)
    parts: list[Part] = [Decoding(found.data, spaces, settings, generalize)]
    if settings.confounds is not None:
        parts.append(ConfoundsLeftIn(found.data, spaces, settings))
    if found.filtered:
        parts.append(Timing(found, spaces, settings.seed))
    if rsa is not None:
        parts.append(Similarity(rsa, found.data, found.sensors, spaces, settings))
    return parts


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

    def read(files: Any, reader: Callable[[Path], object]) -> Any:
        if isinstance(files, dict):
            return {name: read(value, reader) for name, value in files.items()}
        return files and reader(root / files)

    def as_group(index: dict[str, Any]) -> GroupResult:
        fields = index | {
            k: read(index[k], _READERS[k]) for k in index.keys() & _READERS
        }
        if "rdms" in fields:
            fields["sensor_rdms"] = fields.pop("rdms")
        if nested := fields.get("confounds_left_in"):
            fields["confounds_left_in"] = as_group(nested)
        return GroupResult(**fields)

    return as_group(read_hdf5(root / INDEX, "study", FORMAT_VERSION))
