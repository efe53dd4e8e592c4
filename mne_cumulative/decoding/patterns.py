"""Where on the head the decoded information lies."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np

from .._scaling import centre
from ..features.space import FeatureSpace, check_spaces
from ..inputs import check_windows, count_bins, gather_concepts, window_index
from ..inputs.epochs import binned_info
from .engine import fitted_values
from .estimators import ZeroShotRegressor
from .estimators.haufe import haufe_patterns
from .zero_shot import check_estimator


@mne.verbose
def compute_patterns(
    epochs: mne.BaseEpochs | list[mne.Evoked],
    features: FeatureSpace,
    time: float | None = None,
    *,
    window: str = "cumulative",
    dimensions: Sequence[int] | None = None,
    concepts: Any = None,
    picks: Any = None,
    tmin: float | None = 0.0,
    tmax: float | None = None,
    bin_width: float = 0.02,
    window_width: float | None = None,
    noise_cov: mne.Covariance | None = None,
    estimator: Any = None,
    verbose: bool | str | int | None = None,
) -> list[mne.Evoked]:
    """Compute the activation patterns of one window's decoder (Haufe et al. 2014).

    The decoder is fitted on all concepts. A pattern is how the signal changes, in
    tesla or volts, when one decoded dimension rises by a standard deviation.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked
        The brain data.
    features : FeatureSpace
        The vectors to decode.
    time : float | None
        The window's end, in seconds. None is the last window.
    window : "cumulative" | "sliding" | "average"
        The window's kind.
    dimensions : sequence of int | None
        Which features, or principal components if the space has ``n_components``,
        to return patterns for. None is all.
    concepts, picks, tmin, tmax, bin_width, window_width, noise_cov, estimator
        As in :func:`decode`. Patterns are in the recorded units even with
        ``noise_cov``.
    %(verbose)s

    Returns
    -------
    patterns : list of mne.Evoked
        One a dimension, with a sample at the end of each of the window's bins.
    """
    if None not in check_spaces(features):
        raise TypeError("compute_patterns takes one FeatureSpace, not a dict.")
    (kind,) = check_windows([window], ("cumulative", "sliding", "average"))
    estimator = check_estimator(estimator)
    data = gather_concepts(
        epochs,
        concepts=concepts,
        picks=picks,
        tmin=tmin,
        tmax=tmax,
        bin_width=bin_width,
        known=features.labels,
    )
    if data.info is None:
        raise TypeError("compute_patterns takes Epochs or a list of Evoked.")
    n_concepts = len(data.concepts)
    if n_concepts < 3:
        raise ValueError(f"Too few concepts: patterns need 3, got {n_concepts}.")
    width = count_bins(window_width, data.bin_width, len(data.times))
    times = data.times[width - 1 :]
    stop = width + (len(times) - 1 if time is None else window_index(times, time))
    bins = slice(stop - width if kind == "sliding" else 0, stop)
    targets = features.targets(data.concepts).fit(np.ones(n_concepts, dtype=bool))
    chosen = np.arange(targets.shape[1])
    if dimensions is not None:
        if not len(dimensions) or not np.isin(dimensions, chosen).all():
            raise ValueError(
                f"dimensions must be from 0 to {chosen[-1]}, got {dimensions}."
            )
        chosen = np.array(dimensions, dtype=int)

    fast = type(estimator) is ZeroShotRegressor
    outputs, alphas = fitted_values(
        data.whiten(noise_cov).data.mT,
        targets,
        kind,
        stop - width,
        width,
        estimator.alpha_grid() if fast else None,
        fast and estimator.alpha_per_target,
        estimator,
    )
    if alphas is not None:
        estimator.check_chosen(alphas)
    outputs = outputs[:, chosen]
    outputs *= centre(outputs, n_concepts)[1]
    patterns = haufe_patterns(data.data[:, :, bins], outputs)
    info = binned_info(data.info, data.bin_width)
    noun = "Feature" if features.n_components is None else "Component"
    return [
        mne.EvokedArray(
            pattern, info, comment=f"{noun} {dimension}", nave=n_concepts, verbose=False
        ).shift_time(data.times[bins.start], relative=False)
        for dimension, pattern in zip(chosen, patterns, strict=True)
    ]
