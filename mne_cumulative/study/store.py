"""Running a study's jobs, and keeping each finished one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

import joblib
import mne
from mne.utils import logger

from .._files import PathLike, make_folder, safe_name
from .._progress import bar, progress
from .._provenance import versions


class Saved(Protocol):
    """A result that can be kept."""

    def save(self, fname: PathLike, *, overwrite: bool = False) -> None:
        """Write it."""


Key = TypeVar("Key")
Value = TypeVar("Value")
Result = TypeVar("Result", bound=Saved)


def result_file(owner: str, what: str, *inputs: object) -> str:
    """Name a result's file after all it depends on, so that none is reused wrongly."""
    digest = joblib.hash([owner, what, versions()["mne-cumulative"], *inputs], "sha1")
    return f"results/{safe_name(owner)}/{safe_name(what)}-{digest[:16]}.h5"


@dataclass(frozen=True)
class Job(Generic[Value, Result]):
    """Results for several feature spaces that are best computed together."""

    compute: Callable[[dict[str, Value]], Mapping[str, Result]]  # of some inputs
    inputs: Mapping[str, Value]  # by feature space
    files: Mapping[str, str]  # likewise
    seconds: float = 1  # an estimate, to weigh it against the other jobs


@dataclass(frozen=True)
class Store:
    """Where results are kept, if anywhere. Only the calling process touches it."""

    folder: Path | None

    def run(
        self,
        jobs: Mapping[Key, Job[Value, Result]],
        read: Callable[[Path], Saved],
        message: str,
        n_jobs: int | None = 1,
        prepare: Callable[[list[Key]], object] = lambda keys: None,
    ) -> dict[Key, dict[str, Result]]:
        """Return every job's results, computing those that are not kept yet.

        ``prepare`` is first told which jobs those are.
        """
        kept = {key: self._read(job.files, read) for key, job in jobs.items()}
        results = cast(dict[Key, dict[str, Result]], kept)  # as their names say
        # Data travel inside the callable. As arguments, Dask would scatter them to
        # one worker, and could not run the job again if that worker died.
        calls = {
            key: partial(_call, key, job.compute, missing)
            for key, job in jobs.items()
            if (
                missing := {
                    m: v for m, v in job.inputs.items() if m not in results[key]
                }
            )
        }
        if n_kept := len(jobs) - len(calls):
            logger.info(f"{message}: reusing {n_kept} of {len(jobs)} results")
        prepare(list(calls))
        # Jobs start in order, and so end in about that order.
        costs = [jobs[key].seconds for key in calls]
        finished = _as_finished(list(calls.values()), n_jobs)
        # Jobs set the log level, and in threads they may undo that in the wrong order.
        with bar(message), mne.use_log_level(logger.level):
            for key, computed in progress(finished, costs):
                results[key].update(computed)
                self._save(computed, jobs[key].files)
        return {k: {m: results[k][m] for m in job.files} for k, job in jobs.items()}

    def _save(self, results: Mapping[str, Saved], files: Mapping[str, str]) -> None:
        if self.folder is not None:
            for name, result in results.items():
                make_folder((path := self.folder / files[name]).parent)
                result.save(path)

    def _read(
        self, files: Mapping[str, str], read: Callable[[Path], Saved]
    ) -> dict[str, Saved]:
        kept = {}
        for name, file in files.items():
            if self.folder is not None and (path := self.folder / file).exists():
                try:
                    kept[name] = read(path)
                except ValueError as error:
                    aside = path.replace(path.with_suffix(".damaged"))
                    logger.warning(f"{error} It is now {aside.name}, and is redone.")
        return kept


class Part(Protocol):
    """Some of a study's jobs, planned and checked."""

    def files(self) -> dict[str, Any]:
        """Return this part of the study's index."""

    def run(self, store: Store, n_jobs: int | None) -> dict[str, Any]:
        """Return this part of the group result's fields."""


def _call(
    key: Key, compute: Callable[[Value], Mapping[str, Result]], inputs: Value
) -> tuple[Key, Mapping[str, Result]]:
    return key, compute(inputs)


def _as_finished(
    calls: list[Callable[[], Value]], n_jobs: int | None
) -> Iterator[Value]:
    """Yield each call's value as early as joblib's backend allows."""
    tasks = [joblib.delayed(call)() for call in calls]
    if joblib.parallel.get_active_backend()[0].supports_return_generator:
        streaming = joblib.Parallel(
            n_jobs, return_as="generator_unordered", batch_size=1
        )
        yield from streaming(tasks)
        return
    with joblib.Parallel(n_jobs) as parallel:
        step = joblib.effective_n_jobs(n_jobs)
        for start in range(0, len(tasks), step):
            yield from parallel(tasks[start : start + step])
