"""What all RSA results share: look-up by kind of window, and saving."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from .._files import PathLike, write_hdf5
from ..inputs import same_times, window_index

WINDOWS = ("sliding", "cumulative")
FILE_KIND = "RSA"
FORMAT_VERSION = 1


class WindowedResult:
    """Base of the dataclasses that hold one array for each kind of window."""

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

    def _columns(self, times: Any, among: np.ndarray | None = None) -> np.ndarray:
        """Index the windows that end at ``times``; None spreads six over ``among``."""
        if times is not None:
            return find_windows(self.times, times)
        among = np.arange(len(self.times)) if among is None else among
        n_shown = min(6, len(among))
        return among[np.arange(1, n_shown + 1) * len(among) // n_shown - 1]

    def _spans(self, kind: str) -> np.ndarray:
        """Return each window's start and end, shape (n_times, 2)."""
        starts = np.round(self.times - self.bin_width, 12) + 0.0
        if kind == "cumulative":
            starts[:] = starts[0]
        return np.column_stack([starts, self.times])

    def save(self, fname: PathLike, *, overwrite: bool = False) -> None:
        """Save the result for `read_rsa`.

        Parameters
        ----------
        fname : path-like
            The HDF5 file, such as ``"sub-01-rsa.h5"``.
        overwrite : bool
            Whether to replace an existing file.
        """
        fields = asdict(self)  # type: ignore[call-overload]
        content = dict(type=type(self).__name__, fields=fields)
        write_hdf5(fname, FILE_KIND, FORMAT_VERSION, content, overwrite=overwrite)


def find_windows(all_times: np.ndarray, times: Any) -> np.ndarray:
    """Return the indices, in order, of the windows that end at ``times``."""
    if not np.size(times):
        raise ValueError("times is empty: give the end of at least one window.")
    return np.unique([window_index(all_times, time) for time in np.ravel(times)])


def check_group(results: Any, kind: type) -> list[Any]:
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
