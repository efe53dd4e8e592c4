"""Which trials, channels and times become the data."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, fields

import joblib
import mne
import numpy as np
import pandas as pd

from .._options import describe, option
from .averaging import average_trials, label_trials
from .bins import Bins, make_bins
from .confounds import Confounds, check_confounds, confound_table
from .data import ConceptData
from .labels import Labels, is_missing, label_key, list_labels, look_up_categories
from .trials import Picks, Recording, Trials, metadata_column, read_trials

_BEFORE = 0.2  # s before the stimulus, in which there should be no information


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection:
    """The options that turn a recording into `ConceptData`."""

    concepts: str | Labels | None = option(
        None,
        "str | array-like, shape (n_trials,) | None",
        """A metadata column's name, one label a trial, or None for the event names
        (the comments, for Evoked). In a name such as ``"run1/dog"``, the concept is
        the tag that has features.""",
        metavar="COLUMN",
        help="the metadata column of labels (default: the event names)",
    )
    picks: Picks = option(
        None,
        "str | array-like | mne.Label | list of mne.Label | None",
        """Channel types or names. For source estimates, labels. None is the good data
        channels. Projectors are applied first, on a copy.""",
        nargs="+",
        metavar="PICK",
    )
    tmin: float | None = option(
        0.0,
        "float | None",
        "Start of the first bin, in seconds. None is the first sample.",
        type=float,
    )
    tmax: float | None = option(
        None,
        "float | None",
        """The latest end of a bin, in seconds. A bin that the data do not fill is
        dropped.""",
        type=float,
    )
    bin_width: float = option(
        0.02,
        "float",
        """Samples are averaged in bins this wide, in seconds. Data with one sample
        keep it as their one bin.""",
        type=float,
        metavar="WIDTH",
    )
    resample: bool = option(
        False,
        "bool",
        """Resample to one sample a bin instead of averaging, as the paper's authors
        did. That smears responses into earlier windows.""",
    )
    reject: float | None = option(
        20.0,
        "float | None",
        """Leave out trials whose root mean square (RMS) is over this many times the
        median. Each channel type is judged on its own. None keeps all trials.""",
        name="keep-all-trials",
        action="store_const",
        const=None,
        help="also keep trials over 20 times the median RMS",
    )
    categories: str | Mapping[Hashable, Hashable] | None = option(
        None,
        "str | dict | None",
        """The metadata column of categories. Or a dict with each concept's category.
        None takes those of the features.""",
        metavar="COLUMN",
    )
    confounds: Confounds = option(
        None,
        "FeatureSpace | str | list of str | None",
        """Metadata columns, numeric or categorical, whose effect is removed. Or a
        feature space of them, such as word length and frequency. Results are then
        about what is left.""",
        nargs="+",
        metavar="COLUMN",
    )
    noise_cov: mne.Covariance | None = option(
        None,
        "mne.Covariance | None",
        "If given, the channels are whitened with it first.",
    )

    def __post_init__(self) -> None:
        if self.reject is not None and not (
            isinstance(self.reject, int | float | np.number) and self.reject > 1
        ):
            raise ValueError(
                "reject must be a multiple of the median RMS, above 1, or None; got "
                f"{self.reject!r}. For limits in volts or tesla, use Epochs.drop_bad."
            )

    def _described(self) -> dict[str, object]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        # A feature space also holds a cache, which is no setting.
        return values | {"confounds": getattr(self.confounds, "digest", self.confounds)}

    def key(self) -> str:
        """Return a digest that is equal for options that act alike."""
        return joblib.hash(repr(describe(self._described())))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.key() == other.key()

    def __hash__(self) -> int:
        return hash(self.key())

    def gather(
        self, inst: Recording, known: Labels = (), *, noise: bool = False
    ) -> ConceptData:
        """Average and bin a recording by concept.

        ``known`` lists the labels that have features. ``noise`` asks for
        `ConceptData.noise`, for which the trials are read once more.
        """
        trials = read_trials(inst, self.concepts, self.picks)
        return self._gather(trials, *label_trials(trials, known), noise)

    def gather_trials(
        self, inst: Recording, known: Labels = ()
    ) -> tuple[ConceptData, np.ndarray]:
        """Bin each trial; return a row for each, and its number among the trials."""
        trials = read_trials(inst, self.concepts, self.picks)
        concepts, rows = label_trials(trials, known)
        numbers = np.flatnonzero(rows >= 0)
        alone = np.where(rows >= 0, np.cumsum(rows >= 0) - 1, -1)
        data = self._gather(trials, concepts[rows[numbers]], alone, False)
        return data, np.setdiff1d(numbers, data.excluded_trials).astype(int)

    def _gather(
        self, trials: Trials, concepts: np.ndarray, rows: np.ndarray, noise: bool
    ) -> ConceptData:
        bins, reduce = self.binning(trials)
        early = _bins_before(trials, bins.width)
        skip = 0 if early is None else len(early.times)

        def bin_trial(trial: np.ndarray) -> np.ndarray:
            if early is None:
                return reduce(trial)
            return np.concatenate([early.apply(trial), reduce(trial)], axis=-1)

        averages = average_trials(
            trials, concepts, rows, self.reject, bin_trial, noise, skip
        )
        before, data = map(
            np.ascontiguousarray, np.split(averages.data, [skip], axis=2)
        )
        concepts, rows = averages.concepts, averages.rows
        if (bad := ~np.isfinite(data).all(axis=2)).any():
            raise ValueError(
                "The data hold NaN or infinite values, in the channels "
                f"{list_labels(np.array(trials.ch_names)[bad.any(axis=0)])} for the "
                f"concepts {list_labels(concepts[bad.any(axis=1)])}. Mark those "
                "channels as bad, or drop those trials."
            )
        for part in (data, before):
            if part.size and trials.info is not None:
                _clear_residues(part, trials.ch_types)
        confounds = pd.DataFrame()
        if self.confounds is not None:
            confounds = confound_table(self.confounds, trials.metadata, concepts, rows)
            check_confounds(confounds.to_numpy(float))
        return ConceptData(
            data,
            concepts,
            bins.times,
            bins.width,
            averages.counts,
            trials.ch_names,
            trials.info,
            trials.vertices,
            trials.subject,
            self._find_categories(trials.metadata, concepts, rows),
            excluded_trials=averages.excluded,
            excluded_concepts=averages.lost,
            noise=averages.noise,
            confounds=None if confounds.empty else confounds.to_numpy(float),
            confound_names=tuple(confounds),
            before=before if skip and np.isfinite(before).all() else None,
            sequence=None
            if trials.onsets is None
            else rows[np.argsort(trials.onsets, kind="stable")],
        ).whiten(self.noise_cov)

    def binning(
        self, trials: Trials
    ) -> tuple[Bins, Callable[[np.ndarray], np.ndarray]]:
        """Return the bins, and the function that takes a trial's samples to them."""
        times, tmin, width = trials.times, self.tmin, self.bin_width
        if len(times) == 1:
            width = 1 / trials.sfreq
        if tmin is not None and (trials.is_binned or len(times) == 1):
            # These samples are means that start at their times, and cannot be cut.
            tmin = next((float(t) for t in times if t > tmin - 1e-6), tmin)
        bins = make_bins(times, trials.sfreq, tmin, self.tmax, width)
        if not self.resample:
            return bins, bins.apply
        # Resampling is linear, so what it does to unit impulses is its matrix.
        with mne.use_log_level("ERROR"):
            info = mne.create_info(len(times), trials.sfreq, "eeg")
            impulses = mne.EpochsArray(np.eye(len(times))[None], info)
            impulses.shift_time(times[0], relative=False).resample(1 / width)
        # The rounded length of the resampled data must not add a bin.
        bins = make_bins(impulses.times, 1 / width, tmin, bins.times[-1], width)
        matrix = bins.apply(impulses.get_data()[0])
        return bins, lambda trial: trial @ matrix

    def _find_categories(
        self, metadata: pd.DataFrame | None, concepts: np.ndarray, rows: np.ndarray
    ) -> np.ndarray | None:
        if self.categories is None:
            return None
        if isinstance(self.categories, Mapping):
            return look_up_categories(concepts, self.categories)
        if not isinstance(self.categories, str):
            raise TypeError(
                "categories must be a metadata column's name or a dict from concepts."
            )
        found: list[set[str]] = [set() for _ in concepts]
        column = metadata_column(metadata, self.categories)
        for row, category in zip(rows, column, strict=True):
            if row >= 0 and not is_missing(category):
                found[row].add(label_key(category))
        if (unclear := np.array([len(names) != 1 for names in found])).any():
            raise ValueError(
                f"The concepts {list_labels(concepts[unclear])} have no category, or "
                f"several, in the metadata column {self.categories!r}."
            )
        return np.array([names.pop() for names in found])


def _bins_before(trials: Trials, width: float) -> Bins | None:
    """Return the bins before the stimulus, if the data fill any."""
    # A sample that is itself a bin must also end before the stimulus.
    end = -width * (trials.is_binned and abs(trials.times).min() > 1e-6)
    start = end - max(1, round(_BEFORE / width)) * width
    try:
        return make_bins(trials.times, trials.sfreq, start, end, width)
    except ValueError:
        return None


def _clear_residues(data: np.ndarray, types: np.ndarray) -> None:
    """Zero the rounding error that baseline correction leaves of flat channels.

    It is minute and constant in time, and z-scoring would make it a predictor.
    """
    sizes = np.maximum(data.max(axis=(0, 2)), -data.min(axis=(0, 2)))
    for name in np.unique(types):
        minute = (types == name) & (sizes < 1e-9 * sizes[types == name].max())
        for channel in np.flatnonzero(minute & (data.shape[2] > 1)):
            if np.ptp(data[:, channel], axis=1).max() <= 1e-9 * sizes[channel]:
                data[:, channel] = 0
