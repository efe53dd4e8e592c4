"""Where on the head the decoded information lies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import mne
import numpy as np

from .._docs import fill_doc
from .._options import takes_options
from .._scaling import centre
from ..features.space import FeatureSpace, check_spaces
from ..inputs import (
    CUMULATIVE,
    WINDOW_KINDS,
    ConceptData,
    check_windows,
    count_bins,
    curve_kinds,
    window_index,
)
from ..inputs.epochs import binned_info
from .engine import fitted_values
from .estimators.haufe import haufe_patterns
from .settings import Settings

_ABOUT_TESTING = (
    *("categories", "windows", "scoring", "cv", "test_set", "n_permutations"),
    *(
        "permute",
        "concept_pool",
        "correction",
        "rng",
        "refit",
        "paper",
        "keep_predictions",
    ),
)


@mne.verbose
@takes_options(Settings, exclude=_ABOUT_TESTING)
@fill_doc()
def compute_patterns(
    epochs: mne.BaseEpochs | list[mne.Evoked],
    features: FeatureSpace,
    time: float | None = None,
    *,
    window: str = CUMULATIVE.name,
    dimensions: Sequence[int] | None = None,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> list[mne.Evoked]:
    """Compute the activation patterns of one window's decoder (Haufe et al. 2014).

    The decoder is fitted on all concepts. A pattern is how the signal changes, in
    tesla or volts, when one decoded dimension rises by a standard deviation; it is
    in the recorded units even with ``noise_cov``.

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
    %(options)s
    %(verbose)s

    Returns
    -------
    patterns : list of mne.Evoked
        One a dimension, with a sample at the end of each of the window's bins.
    """
    if None not in check_spaces(features):
        raise TypeError("compute_patterns takes one FeatureSpace, not a dict.")
    settings = Settings(**options)
    data = replace(settings, noise_cov=None).gather(epochs, features.labels)
    return concept_patterns(data, features, settings, time, window, dimensions)


def concept_patterns(
    data: ConceptData,
    features: FeatureSpace,
    settings: Settings,
    time: float | None,
    window: str,
    dimensions: Sequence[int] | None = None,
) -> list[mne.Evoked]:
    """Do as `compute_patterns`, from data that are not whitened yet."""
    (kind,) = check_windows([window], curve_kinds())
    if data.info is None:
        raise TypeError("compute_patterns takes Epochs or a list of Evoked.")
    n_concepts = len(data.concepts)
    if n_concepts < 3:
        raise ValueError(f"Too few concepts: patterns need 3, got {n_concepts}.")
    width = count_bins(settings.window_width, data.bin_width, len(data.times))
    times = data.times[width - 1 :]
    index = len(times) - 1 if time is None else window_index(times, time)
    bins = WINDOW_KINDS[kind].bins(index, width)
    targets = features.targets(data.concepts).fit(np.ones(n_concepts, dtype=bool))
    chosen = np.arange(targets.shape[1])
    if dimensions is not None:
        if not len(dimensions) or not np.isin(dimensions, chosen).all():
            raise ValueError(
                f"dimensions must be from 0 to {chosen[-1]}, got {dimensions}."
            )
        chosen = np.array(dimensions, dtype=int)

    ridge = settings.ridge
    outputs, alphas = fitted_values(
        data.whiten(settings.noise_cov).data.mT,
        targets,
        kind,
        index,
        width,
        None if ridge is None else ridge.alpha_grid(),
        ridge is not None and ridge.alpha_per_target,
        settings.estimator,
    )
    if ridge is not None:
        ridge.check_chosen(np.asarray(alphas))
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
