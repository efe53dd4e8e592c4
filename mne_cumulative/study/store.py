"""Running a study's jobs, and keeping each finished one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
from mne.utils import logger

from .._files import safe_name
from .._provenance import versions
from .._resources import progress


def result_file(owner: str, what: str, *inputs: Any) -> str:
    """Name a result's file after all it depends on, so that none is reused wrongly."""
    digest = joblib.hash([owner, what, versions()["mne-cumulative"], *inputs], "sha1")
    return f"results/{safe_name(owner)}/{safe_name(what)}-{digest[:16]}.h5"


@dataclass(frozen=True)
class Job:
    """Results for several feature spaces that are best computed together."""

    compute: Callable[[dict[str, Any]], dict[str, Any]]  # of some of ``inputs``
    inputs: Mapping[str, Any]  # by feature space
    files: Mapping[str, str]  # likewise

    def missing(self, folder: Path | None) -> dict[str, Any]:
        """Return the inputs whose results are not in ``folder``."""
        return {
            name: value
            for name, value in self.inputs.items()
            if folder is None or not (folder / self.files[name]).exists()
        }


def run_jobs(
    jobs: Mapping[Any, Job],
    folder: Path | None,
    read: Callable[[Path], Any],
    n_jobs: int | None,
    message: str,
) -> dict[Any, dict[str, Any]]:
    """Return every job's results, computing those that ``folder`` does not have.

    Only this process writes, so workers need no access to the folder.
    """
    results = {key: _read_saved(job, folder, read) for key, job in jobs.items()}
    missing = {
        key: {
            name: job.inputs[name]
            for name, saved in results[key].items()
            if saved is None
        }
        for key, job in jobs.items()
    }
    # Data travel inside the callable. As arguments, Dask would scatter them to one
    # worker, and could not run the job again if that worker died.
    calls = [
        joblib.delayed(partial(_call, key, jobs[key].compute, inputs))()
        for key, inputs in missing.items()
        if inputs
    ]
    if len(calls) < len(jobs):
        logger.info(
            f"{message}: reusing {len(jobs) - len(calls)} of {len(jobs)} results"
        )
    parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    for key, computed in progress(parallel(calls), len(calls), message):
        results[key].update(computed)
        if folder is not None:
            for name, result in computed.items():
                path = folder / jobs[key].files[name]
                path.parent.mkdir(parents=True, exist_ok=True)
                result.save(path, overwrite=True)  # its name fixes its content
    return results


def _read_saved(
    job: Job, folder: Path | None, read: Callable[[Path], Any]
) -> dict[str, Any]:
    saved = dict.fromkeys(job.files)
    for name, file in job.files.items():
        if folder is not None and (folder / file).exists():
            try:
                saved[name] = read(folder / file)
            except ValueError as error:
                logger.warning(f"{error} It will be computed again.")
    return saved


def _call(key: Any, compute: Callable[[Any], Any], inputs: Any) -> tuple[Any, Any]:
    return key, compute(inputs)
