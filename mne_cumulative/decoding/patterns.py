"""Where on the head the decoded information lies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import mne
import numpy as np
from sklearn.base import BaseEstimator

from .._docs import fill_doc
from .._options import takes_options
from .._progress import bar
from .._scaling import centre
from ..features.space import FeatureSpace
from ..inputs import (
    CUMULATIVE,
    WINDOW_KINDS,
    ConceptData,
    check_windows,
    count_bins,
    curve_kinds,
    unique_labels,
    window_index,
)
from ..inputs.epochs import binned_info
from .engine import fitted_values
from .engine.denoise import fit_denoiser
from .estimators.haufe import haufe_patterns
from .settings import Settings, SharedSettings
from .trials import PerTrial, TrialSettings

_ABOUT_TESTING = (
    *("categories", "windows", "cv", "test_set", "n_permutations", "permute"),
    *("concept_pool", "correction", "rng", "refit", "paper", "keep_predictions"),
)


@mne.verbose
@takes_options(Settings, exclude=_ABOUT_TESTING)
@fill_doc()
def compute_patterns(
    epochs: mne.BaseEpochs | list[mne.Evoked],
    features: FeatureSpace | PerTrial = None,
    time: float | None = None,
    *,
    window: str = CUMULATIVE.name,
    dimensions: Sequence[int] | None = None,
    target: PerTrial = None,
    scoring: str | None = None,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> list[mne.Evoked]:
    """Compute the activation patterns of one window's decoder (Haufe et al. 2014).

    The decoder is fitted on all concepts, or all trials. A pattern is how the signal
    changes, in tesla or volts, when one decoded dimension rises by a standard
    deviation; it is in the recorded units even with ``noise_cov``.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked
        The brain data.
    features : FeatureSpace | None
        The vectors to decode. Without them, ``target`` is decoded from single trials.
    time : float | None
        The window's end, in seconds. None is the last window.
    window : "cumulative" | "sliding" | "average"
        The window's kind.
    dimensions : sequence of int | None
        Which features, or principal components if the space has ``n_components``,
        to return patterns for. None is all.
    target, scoring : str | array-like | None, str | None
        As in :func:`decode_trials`. A number, or two classes, have one pattern, and
        more classes one each. The target may also stand in the place of ``features``.
    %(options)s
    %(verbose)s

    Returns
    -------
    patterns : list of mne.Evoked
        One a dimension, with a sample at the end of each of the window's bins.

    Examples
    --------
    >>> patterns = compute_patterns(epochs, features, time=0.3)  # doctest: +SKIP
    >>> patterns[0].plot_topomap(0.3)  # doctest: +SKIP
    """
    if isinstance(features, Mapping):
        raise TypeError("compute_patterns takes one FeatureSpace, not a dict.")
    if not isinstance(features, FeatureSpace):
        has_concepts = options.get("concepts") is not None
        if sum(x is not None for x in (features, target)) > 1 or has_concepts:
            raise TypeError("Give one target, or else a FeatureSpace and concepts.")
        target = features if target is None else target
        trials = TrialSettings(target=target, scoring=scoring, **options)
        data = replace(trials, noise_cov=None).gather(epochs)
        return target_patterns(data, trials, time, window, dimensions)
    if target is not None or scoring is not None:
        raise TypeError("target and scoring are for single trials, without features.")
    settings = Settings(**options)
    data = replace(settings, noise_cov=None).gather(
        epochs, features.labels, noise=settings.denoise
    )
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
    if (n_concepts := len(data.concepts)) < 3:
        raise ValueError(f"Too few concepts: patterns need 3, got {n_concepts}.")
    targets = features.targets(data.concepts).fit(np.ones(n_concepts, dtype=bool))
    noun = "Feature" if features.n_components is None else "Component"
    names = [f"{noun} {dimension}" for dimension in range(targets.shape[1])]
    return _patterns(
        data, targets, names, settings.estimator, settings, time, window, dimensions
    )


def target_patterns(
    data: ConceptData,
    settings: TrialSettings,
    time: float | None,
    window: str,
    dimensions: Sequence[int] | None = None,
) -> list[mne.Evoked]:
    """Do likewise for single trials."""
    settings = settings.settled([data])
    targets, estimator = settings.encode(data.concepts)
    names = [str(settings.name("target"))]
    if settings.has_classes:
        names = [str(name) for name in unique_labels(data.concepts)[0]]
        names = [f"{names[1]} against {names[0]}"] if len(names) == 2 else names
    return _patterns(
        data, targets.values, names, estimator, settings, time, window, dimensions
    )


@bar("Patterns")
def _patterns(
    data: ConceptData,
    targets: np.ndarray,
    names: list[str],
    estimator: BaseEstimator | None,
    settings: SharedSettings,
    time: float | None,
    window: str,
    dimensions: Sequence[int] | None,
) -> list[mne.Evoked]:
    (kind,) = check_windows([window], curve_kinds())
    if data.info is None:
        raise TypeError("compute_patterns takes Epochs or a list of Evoked.")
    width = count_bins(settings.window_width, data.bin_width, len(data.times))
    times = data.times[width - 1 :]
    index = len(times) - 1 if time is None else window_index(times, time)
    bins = WINDOW_KINDS[kind].bins(index, width)
    chosen = np.arange(targets.shape[1])
    if dimensions is not None:
        if not len(dimensions) or not np.isin(dimensions, chosen).all():
            raise ValueError(
                f"dimensions must be from 0 to {chosen[-1]}, got {dimensions}."
            )
        chosen = np.array(dimensions, dtype=int)

    ridge, white = settings.ridge, data.whiten(settings.noise_cov)
    denoise = partial(fit_denoiser, white.data.mT, white.noise, white.counts)
    outputs, alphas = fitted_values(
        white.data.mT,
        targets,
        kind,
        index,
        width,
        None if ridge is None else ridge.alpha_grid(),
        ridge is not None and ridge.alpha_per_target,
        estimator,
        denoise=denoise if settings.denoise else None,
        confounds=data.confounds,
    )
    if isinstance(settings, Settings) and settings.ridge is not None:
        settings.ridge.check_chosen(np.asarray(alphas))
    outputs = outputs[:, chosen]
    outputs *= centre(outputs, len(outputs))[1]
    patterns = haufe_patterns(data.data[:, :, bins], outputs)
    info = binned_info(data.info, data.bin_width)
    return [
        mne.EvokedArray(
            pattern, info, comment=names[dimension], nave=len(outputs), verbose=False
        ).shift_time(data.times[bins.start], relative=False)
        for dimension, pattern in zip(chosen, patterns, strict=True)
    ]
