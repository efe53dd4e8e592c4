"""`run_study`: from participants' Epochs to a group result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import mne

from .._files import PathLike, check_writable, make_folder, read_hdf5, write_hdf5
from .._resources import progress
from ..decoding import read_decoding
from ..decoding.permutations import make_seed
from ..decoding.zero_shot import check_estimator, warn_about_alphas
from ..features.space import FeatureSpace, check_spaces
from ..inputs import WINDOW_KINDS, ConceptData, check_windows, match_labels
from ..rsa import average_rdms, read_rsa, sensor_rdms
from .group import GroupResult
from .participants import (
    align_participants,
    blaming,
    gather_participant,
    keep_common_concepts,
    load,
    name_participants,
    read_epochs,
)
from .plans import decoding_jobs, make_plans, prepare
from .sources import SourceRSA, cluster_files, find_clusters, searchlight_jobs
from .store import Job, result_file, run_jobs

FORMAT_VERSION = 1
INDEX = "study.h5"


@mne.verbose
def run_study(
    participants: Mapping[Any, Any] | Sequence[Any],
    features: FeatureSpace | Mapping[Any, FeatureSpace],
    *,
    out: PathLike | None = None,
    concepts: str | None = None,
    picks: Any = None,
    tmin: float | None = 0.0,
    tmax: float | None = None,
    bin_width: float = 0.02,
    resample: bool = False,
    categories: Any = None,
    noise_cov: Any = None,
    windows: str | Sequence[str] = ("sliding", "cumulative"),
    generalize: bool = True,
    no_gain: str = "nan",
    rsa: SourceRSA | None = None,
    rng: Any = 0,
    n_jobs: int | None = None,
    overwrite: bool = False,
    verbose: bool | str | int | None = None,
    **decode_options: Any,
) -> GroupResult:
    """Decode each participant and the grand average, for several feature spaces.

    Parameters
    ----------
    participants : dict | list
        For each participant, Epochs, their file's name, or a function that returns
        them. One participant's trials are in memory at a time. Participants may
        differ in bad channels and in missing concepts.
    features : FeatureSpace | dict of FeatureSpace
        The feature spaces, by name.
    out : path-like | None
        A folder in which each finished participant is saved. The same call then
        resumes an interrupted run; a result is reused only for the same data,
        features, settings and version.
    concepts, picks, tmin, tmax, bin_width
        As in :func:`decode`.
    resample : bool
        Resample to one sample a bin, as the paper's authors did, instead of
        averaging. That smears responses into earlier windows.
    categories : str | dict | None
        As in :func:`decode`.
    noise_cov : mne.Covariance | dict | None
        Whiten the channels with this covariance, or each participant's with their
        own (objects or file names), before decoding and grand averaging.
    windows : str | sequence of str
        The window kinds, as in :func:`decode`.
    generalize : bool
        Whether to add ``"generalizing"`` for the grand average.
    no_gain : "nan" | "first"
        See :func:`find_plateau`.
    rsa : SourceRSA | None
        Add sensor RDMs, searchlights and their cluster tests.
    rng : int | numpy.random.Generator | None
        One seed for all participants, whose permutations must match for the group
        test. None draws a new one, so nothing is resumed.
    n_jobs : int | None
        How many participants to analyse at once, through joblib and so on any of
        its backends. None takes them in turn, each with all cores.
    overwrite : bool
        Whether ``out`` may hold a finished study with other data or settings. Its
        index is then replaced; the files in ``results`` are never removed.
    %(verbose)s
    **decode_options
        Further arguments of :func:`decode`, such as ``n_permutations``.

    Returns
    -------
    group : GroupResult
        The results, with methods for the group's tests, tables and figures.
    """
    sources = name_participants(participants)
    spaces = {
        "features" if name is None else str(name): space
        for name, space in check_spaces(features).items()
    }
    kinds = check_windows(windows, WINDOW_KINDS)
    if no_gain not in ("nan", "first"):
        raise ValueError(f"no_gain must be 'nan' or 'first', got {no_gain!r}.")
    folder = None if out is None else make_folder(out)
    if folder is not None:
        check_writable(folder / INDEX, overwrite=True)
    seed = make_seed(rng)
    gather = partial(
        gather_participant,
        resample=resample,
        concepts=concepts,
        tmin=tmin,
        tmax=tmax,
        bin_width=bin_width,
        categories=categories,
        known=[label for space in spaces.values() for label in space.labels],
    )
    data, sensors = _read_participants(sources, spaces, gather, picks, noise_cov, rsa)
    digests = {
        name: joblib.hash(
            [space.vectors, space.concepts, space.n_components, space.categories]
        )
        for name, space in spaces.items()
    }
    plans = make_plans(data, dict(decode_options, windows=kinds, rng=seed), generalize)
    jobs = decoding_jobs(plans, spaces, digests)
    index: dict[str, Any] = dict(
        no_gain=no_gain,
        resampled=resample,
        grand_average=jobs[None].files,
        participants={name: jobs[name].files for name in data},
    )
    if rsa is not None:
        map_jobs = searchlight_jobs(rsa, sensors, spaces, digests)
        index["searchlights"] = {name: job.files for name, job in map_jobs.items()}
        index["clusters"] = cluster_files(rsa, map_jobs, seed) if len(data) > 1 else {}
        index["rdms"] = result_file("group", "rdms", index["participants"])
    indexed = _is_indexed(folder, index, overwrite)
    prepare(plans, jobs, folder)

    results = run_jobs(jobs, folder, read_decoding, n_jobs, "Decoding")
    warn_about_alphas(
        check_estimator(decode_options.get("estimator")),
        [result for by_model in results.values() for result in by_model.values()],
    )
    grand = results.pop(None)
    group = GroupResult(results, grand, no_gain, resample)
    if rsa is not None:
        rdms = Job(_average_rdms, {"rdms": data}, {"rdms": index["rdms"]})
        rdms = run_jobs({0: rdms}, folder, read_rsa, 1, "Sensor RDMs")[0]["rdms"]
        maps = run_jobs(map_jobs, folder, read_rsa, n_jobs, "Searchlights")
        tests = {
            model: Job(
                partial(find_clusters, rsa, seed),
                {model: [one[model] for one in maps.values()]},
                {model: file},
            )
            for model, file in index["clusters"].items()
        }
        clusters = run_jobs(tests, folder, read_rsa, n_jobs, "Cluster tests")
        clusters = {model: test[model] for model, test in clusters.items()}
        group = replace(group, sensor_rdms=rdms, searchlights=maps, clusters=clusters)
    if folder is not None and not indexed:
        write_hdf5(folder / INDEX, "study", FORMAT_VERSION, index, overwrite=True)
    return group


def _read_participants(
    sources: Mapping[str, Any],
    spaces: Mapping[str, FeatureSpace],
    gather: Any,
    picks: Any,
    noise_cov: Any,
    rsa: SourceRSA | None,
) -> tuple[dict[str, ConceptData], dict[str, ConceptData]]:
    """Return the data to decode and, for RSA, those of all good channels."""
    data, sensors = {}, {}
    own = isinstance(noise_cov, Mapping) and not isinstance(noise_cov, mne.Covariance)
    for name in progress(sources, len(sources), "Reading"):
        with blaming(name):
            if own and name not in noise_cov:
                raise ValueError("There is no entry in noise_cov.")
            cov = load(noise_cov[name] if own else noise_cov, mne.read_cov)
            inst = load(sources[name], read_epochs)
            picked = gather(inst, picks=picks)
            data[name] = picked.whiten(cov)
            if rsa is not None:
                sensors[name] = picked if picks is None else gather(inst, picks=None)
            del inst
            for space in spaces.values():
                match_labels(picked.concepts, space.labels)
    first = next(iter(spaces.values()))
    return align_participants(data, first), sensors and align_participants(
        sensors, first
    )


def _average_rdms(inputs: dict[str, Any]) -> dict[str, Any]:
    first, *others = keep_common_concepts(inputs["rdms"])
    average = sensor_rdms(first, verbose=False)
    for one in others:
        average = average_rdms([average, sensor_rdms(one, verbose=False)])
    return {"rdms": average}


def _is_indexed(folder: Path | None, index: dict[str, Any], overwrite: bool) -> bool:
    """Tell whether ``folder`` already has this study's index; refuse another's."""
    if folder is None or overwrite or not (folder / INDEX).exists():
        return False
    if read_hdf5(folder / INDEX, "study", FORMAT_VERSION) != index:
        raise FileExistsError(
            f"{folder} holds a study with other data or settings. Choose another "
            "folder, or replace it with overwrite=True (--overwrite on the command "
            "line); results that still apply are reused."
        )
    return True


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

    def read(files: Any, reader: Any) -> Any:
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
    )
