"""The result of `find_arrivals`, and what can be said about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from .._docs import fill_doc
from .._files import PathLike, read_hdf5, write_hdf5
from ..decoding import DecodingResult
from ..inputs import counted, label_key

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Verdict = Literal["no information", "too little to tell", "accumulates", "together"]

FORMAT_VERSION = 1
FEWEST_CONCEPTS = 12  # beyond one for each confound
_TOGETHER = 0.1  # s, the widest spread of onsets that is called together
_SENSITIVE = 0.25  # the highest detection limit at which it is


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Arrivals:
    """The dimensions of a feature space that the brain carries, in order of arrival.

    Get one from :func:`find_arrivals`, and read its :attr:`summary` first.

    Attributes
    ----------
    times : ndarray, shape (n_times,)
        The end of each bin, in seconds.
    bin_width : float
        The width of a bin, in seconds.
    concepts : ndarray, shape (n_concepts,)
        The concepts that any participant has.
    energy : ndarray, shape (n_dimensions, n_times)
        The variance that each dimension explains in held-out concepts, as a share of
        the filtered data's mean variance. Noise does not raise it: where the
        dimension is absent, it scatters around zero.
    energy_error : ndarray, shape (n_dimensions, n_times)
        Its standard error over concepts.
    peaks : ndarray, shape (n_dimensions,)
        Each dimension's energy at its height, averaged over several bins if noisy.
    onsets : ndarray, shape (n_dimensions,)
        When the energy first reaches half its peak, in seconds, interpolated between
        the middles of bins.
    intervals : ndarray, shape (n_dimensions, 2)
        The onsets' 95% intervals over concepts, for these participants.
    positions : ndarray, shape (n_dimensions, n_concepts)
        Where each concept lies on each dimension, as a z-score. Dimensions that
        arrive together can be any mixtures of each other.
    accumulates : bool
        Whether one dimension was reliably present before another had arrived. False
        does not mean that information is only maintained: see :attr:`verdict`.
    pvalue : float
        The permutation test for any information; NaN with too few concepts.
    detection_limit : float
        A dimension with less than about this share of the strongest one's total
        energy could have been missed.
    n_participants : int
        The number of recordings.
    n_confounds : int
        The number of columns that were regressed out.
    seed : int
        The ``rng`` that gives this result again.
    versions : dict
        The versions of the software that made it.
    """

    times: np.ndarray
    bin_width: float
    concepts: np.ndarray
    energy: np.ndarray
    energy_error: np.ndarray
    peaks: np.ndarray
    onsets: np.ndarray
    intervals: np.ndarray
    positions: np.ndarray
    accumulates: bool = False
    pvalue: float = np.nan
    detection_limit: float = 1.0
    n_participants: int
    n_confounds: int
    seed: int
    versions: dict[str, str]

    def __repr__(self) -> str:
        onsets = ", ".join(map(_ms, self.onsets))
        return (
            f"<Arrivals | {self.verdict}, {counted(self.n_dimensions, 'dimension')}"
            f"{onsets and f' at {onsets} ms'}>"
        )

    @property
    def n_dimensions(self) -> int:
        """The number of dimensions that were found and could be timed."""
        return len(self.onsets)

    @property
    def has_information(self) -> bool:
        """Whether ``pvalue`` is at most 0.05."""
        return self.pvalue <= 0.05

    @property
    def spread(self) -> float:
        """The seconds that all onsets' intervals span; NaN without dimensions."""
        return float(np.ptp(self.intervals)) if self.n_dimensions else np.nan

    @property
    def verdict(self) -> Verdict:
        """The answer in a few words; :attr:`summary` spells it out.

        It is ``"accumulates"``, ``"together"``, ``"too little to tell"`` or
        ``"no information"``. ``"together"`` needs evidence of its own: several
        dimensions, a :attr:`spread` of at most 100 ms, and a ``detection_limit`` of
        at most a quarter.
        """
        if self.accumulates:
            return "accumulates"
        if self.pvalue > 0.05:
            return "no information"
        return "too little to tell" if self._doubt() else "together"

    @property
    def summary(self) -> str:
        """The answer as text for a results section."""
        features = "the features" + " beyond the confounds" * (self.n_confounds > 0)
        found = f"{counted(self.n_dimensions, 'dimension')} of {features}"
        match self.verdict:
            case "no information":
                return (
                    f"The search for arrivals found no information about {features} "
                    f"(p = {self.pvalue:.2f}), so there is nothing to time."
                )
            case "too little to tell":
                return (
                    "There is too little to tell whether information accumulates: "
                    f"{self._doubt()}."
                )
            case "accumulates":
                return (
                    f"Information accumulates: of the {found} that could be timed, "
                    f"the first {self._arrival(0)} and the last {self._arrival(-1)}."
                )
        first, last = round_out(self.intervals.min(), self.intervals.max())
        return (
            f"Everything that was found arrived within {last - first} ms: the onsets "
            f"of {found} lie between {first} and {last} ms, by their 95% intervals. "
            f"A much weaker dimension, or one after {_ms(self.times[-1])} ms, would "
            "have been missed."
        )

    def _doubt(self) -> str:
        """Say why the onsets cannot be called together; empty if they can."""
        found = counted(self.n_dimensions, "dimension")
        if np.isnan(self.pvalue):
            return f"that takes at least {FEWEST_CONCEPTS + self.n_confounds} concepts"
        if not self.n_dimensions:
            return "the data carry information, but no dimension of it could be timed"
        if self.n_dimensions == 1:
            return f"only one dimension could be timed, which {self._arrival(0)}"
        if self.spread > _TOGETHER:
            first, last = round_out(self.intervals.min(), self.intervals.max())
            return (
                f"the onsets of {found} lie between {first} and {last} ms, by their "
                "95% intervals, but none was reliably present before another began"
            )
        if self._is_there_from_the_start(self.intervals.min()):
            return f"the {found} may have arrived before the first bin"
        if self.detection_limit > _SENSITIVE:
            return (
                f"{found} arrived from {_ms(self.onsets[0])} to "
                f"{_ms(self.onsets[-1])} ms, but later ones could have been missed"
            )
        return ""

    def _is_there_from_the_start(self, time: float) -> bool:
        return time < self.times[0] - self.bin_width + 1e-9

    def _arrival(self, dimension: int) -> str:
        if self._is_there_from_the_start(self.onsets[dimension]):
            return "was already there in the first bin"
        low, high = round_out(*self.intervals[dimension])
        onset = _ms(self.onsets[dimension])
        return f"arrived at {onset} ms (95% interval {low} to {high} ms)"

    def to_data_frame(self, n_concepts: int = 3) -> pd.DataFrame:
        """List the dimensions, with the concepts at their two ends.

        Parameters
        ----------
        n_concepts : int
            How many concepts to name at each end, the most extreme first.

        Returns
        -------
        table : pandas.DataFrame
            One row a dimension, in order of arrival: ``dimension`` (from 1); ``onset``,
            ``ci_low`` and ``ci_high`` in seconds; ``peak``; and the concepts at
            ``one_end`` and the ``other_end``.
        """
        if n_concepts < 1:
            raise ValueError(f"n_concepts must be at least 1, got {n_concepts}.")

        def names(positions: np.ndarray) -> list[str]:
            ends = self.concepts[np.argsort(positions, axis=1)[:, :n_concepts]]
            return [", ".join(map(label_key, end)) for end in ends]

        return pd.DataFrame(
            dict(
                dimension=np.arange(1, self.n_dimensions + 1),
                onset=self.onsets,
                ci_low=self.intervals[:, 0],
                ci_high=self.intervals[:, 1],
                peak=self.peaks,
                one_end=names(-self.positions),
                other_end=names(self.positions),
            )
        )

    @fill_doc()
    def plot(
        self,
        decoding: DecodingResult | None = None,
        *,
        title: str | None = None,
        axes: "Axes | Sequence[Axes] | None" = None,
        show: bool = True,
    ) -> "Figure":
        """Plot each dimension's energy over time, with its onset and interval.

        Parameters
        ----------
        decoding : DecodingResult | None
            A result whose curves to draw below, on the same time axis.
        title : str | None
            Text to put before the verdict, such as the feature space's name.
        axes : matplotlib.axes.Axes | list of matplotlib.axes.Axes | None
            Where to draw: two axes with ``decoding``. None makes a new figure.
        %(show)s

        Returns
        -------
        %(fig)s
        """
        from ..viz.arrivals import plot_arrivals

        verdict = self.verdict.replace("together", "arrived together")
        table = self.to_data_frame(2)
        return plot_arrivals(
            self.times,
            self.bin_width,
            self.energy,
            self.energy_error,
            self.peaks,
            self.onsets,
            self.intervals,
            ends=list(zip(table["one_end"], table["other_end"], strict=True)),
            title=verdict.capitalize() if title is None else f"{title}: {verdict}",
            draw_below=None if decoding is None else partial(decoding.plot, show=False),
            axes=axes,
            show=show,
        )

    def to_dict(self) -> dict[str, object]:
        """Return the attributes, from which :meth:`from_dict` makes the result again.

        Returns
        -------
        content : dict
            Arrays and plain values.
        """
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Make a result from its attributes.

        Parameters
        ----------
        content : dict
            What :meth:`to_dict` returned.

        Returns
        -------
        arrivals : Arrivals
            The result.
        """
        return cls(**content)

    @fill_doc()
    def save(self, fname: PathLike, *, overwrite: bool = False) -> None:
        """Save the result as HDF5, for :func:`read_arrivals`.

        Parameters
        ----------
        fname : path-like
            The file, by convention ending in ``.h5``.
        %(overwrite)s
        """
        content = self.to_dict()
        write_hdf5(fname, "arrivals", FORMAT_VERSION, content, overwrite=overwrite)


def read_arrivals(fname: PathLike) -> Arrivals:
    """Read a result that :meth:`Arrivals.save` wrote.

    Parameters
    ----------
    fname : path-like
        The file.

    Returns
    -------
    arrivals : Arrivals
        The result.
    """
    return Arrivals.from_dict(read_hdf5(fname, "arrivals", FORMAT_VERSION))


def _ms(seconds: float) -> str:
    return str(round(1000 * seconds))


def round_out(low: float, high: float) -> tuple[int, int]:
    """Round an interval to whole milliseconds, never narrowing it."""
    return int(np.floor(1000 * low + 1e-6)), int(np.ceil(1000 * high - 1e-6))
