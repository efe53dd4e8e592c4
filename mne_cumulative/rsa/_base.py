"""What all RSA results share: their windows, their docstrings' text, and saving."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import TypeVar

import mne
import numpy as np
from numpy.typing import ArrayLike

from .._docs import fill_doc
from .._files import PathLike, write_hdf5
from ..inputs import WINDOW_KINDS, WindowKind, check_windows, same_times, window_index

FILE_KIND = "RSA"
FORMAT_VERSION = 2

fill_rsa_doc = fill_doc(
    features="""features : FeatureSpace | ndarray | dict
    The model: a feature space, or a square or condensed RDM. A dict of models
    shares the work on the brain data.""",
    labels_rdm_model="""labels_rdm_model : array-like, shape (n_model_concepts,) | None
    The concept of each row of the models that are given as RDMs.""",
    rsa_metric="""rsa_metric : "spearman" | "pearson" | "partial-spearman" | "partial"
    The correlation. The partial ones give what is unique to each model of a dict.
    For others, give ``condensed`` to ``mne_rsa.rsa``.""",
    confounds="""confounds : FeatureSpace | None
    Variables, such as word length, whose linear effect is removed from the brain's
    patterns and the models. None takes any that `sensor_rdms` was given.""",
    tags="""features : FeatureSpace | dict | None
    Only tells which tag is the concept in names such as ``"run1/dog"``, so that
    all trials of a concept are averaged, as in `decode`.""",
    windows="""windows : str | sequence of str
    ``"sliding"`` (one bin), ``"cumulative"`` (all bins so far), or both.""",
    times="""times : array-like | None
    The ends of the windows to show, in seconds. None spreads six evenly.""",
)


def accumulates(name: str) -> bool:
    """Tell a kind of window that takes all bins so far from one that takes the last."""
    return WINDOW_KINDS[name].bins(1).start == 0


def check_kinds(windows: str | Iterable[str]) -> tuple[str, ...]:
    """Return the kinds of window, if RDMs can be built for them a bin at a time."""

    def suits(kind: WindowKind) -> bool:
        starts = [kind.bins(window).start for window in range(100)]
        stepwise = not any(starts) or starts == list(range(100))
        return stepwise and not (kind.averages or kind.generalizes)

    return check_windows(windows, [n for n, k in WINDOW_KINDS.items() if suits(k)])


@dataclass(frozen=True, eq=False, repr=False)
class WindowedResult:
    """Base of the results that hold one array for each kind of window."""

    times: np.ndarray
    bin_width: float

    @property
    def windows(self) -> tuple[str, ...]:
        """The kinds of window in the result."""
        raise NotImplementedError

    def _check_kind(self, kind: str) -> str:
        if kind not in self.windows:
            raise KeyError(f"The result has the windows {self.windows}, not {kind!r}.")
        return kind

    def _describe(self, what: str) -> str:
        return (
            f"<{type(self).__name__} | {what}, {' and '.join(self.windows)} windows "
            f"ending at {self.times[0]:g} to {self.times[-1]:g} s>"
        )

    def _columns(self, times: ArrayLike | None, among: np.ndarray) -> np.ndarray:
        """Index the windows that end at ``times``; None spreads six over ``among``."""
        if times is not None:
            return find_windows(self.times, times)
        n_shown = min(6, len(among))
        return among[np.arange(1, n_shown + 1) * len(among) // n_shown - 1]

    def _spans(self, kind: str, columns: np.ndarray) -> np.ndarray:
        """Return the start and end of some windows, shape (n_columns, 2)."""
        first_bins = [WINDOW_KINDS[kind].bins(column).start for column in columns]
        starts = np.round(self.times[first_bins] - self.bin_width, 12) + 0.0
        return np.column_stack([starts, self.times[columns]])

    @fill_doc()
    def save(self, fname: PathLike, *, overwrite: bool = False) -> None:
        """Save the result for `read_rsa`.

        Parameters
        ----------
        fname : path-like
            The HDF5 file, such as ``"sub-01-rsa.h5"``.
        %(overwrite)s
        """
        saved = {f.name: getattr(self, f.name) for f in fields(self)}
        saved.pop("tagged", None)
        if "layout" in saved:
            saved["layout"] = asdict(saved["layout"])
        content = dict(type=type(self).__name__, fields=saved)
        write_hdf5(fname, FILE_KIND, FORMAT_VERSION, content, overwrite=overwrite)


Result = TypeVar("Result", bound=WindowedResult)


def find_windows(all_times: np.ndarray, times: ArrayLike) -> np.ndarray:
    """Return the indices, in order, of the windows that end at ``times``."""
    if not np.size(times):
        raise ValueError("times is empty: give the end of at least one window.")
    return np.unique([window_index(all_times, time) for time in np.ravel(times)])


def check_group(results: object, kind: type[Result]) -> list[Result]:
    """Return participants' results as a list, if they have the same windows."""
    if not isinstance(results, Sequence) or not (
        results and all(isinstance(result, kind) for result in results)
    ):
        raise TypeError(f"Give a list of {kind.__name__}, one for each participant.")
    first = results[0]
    for index, result in enumerate(results):
        if set(result.windows) != set(first.windows) or not same_times(
            result.times, first.times
        ):
            raise ValueError(
                f"Result number {index} and the first differ in their windows: "
                f"{result!r} and {first!r}."
            )
    return list(results)


def check_alpha(alpha: float, flips: np.ndarray) -> None:
    """Refuse a level that is no p-value, and warn of one that is out of reach."""
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be a p-value, such as 0.05; got {alpha}.")
    n_flips, n_participants = flips.shape
    if 1 / n_flips >= alpha:
        mne.utils.warn(
            f"No cluster can be significant, nor any window: {n_participants} "
            f"participants and {n_flips} permutations give no p-value below "
            f"{1 / n_flips:.3g}."
        )
