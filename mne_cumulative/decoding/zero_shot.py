"""`decode`: from Epochs and features to a tested result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, overload

import mne
import numpy as np

from .._docs import fill_doc
from .._options import takes_options
from ..features.space import FeatureSpace, check_spaces
from ..inputs import Concepts, Labels, Recording
from .analysis import Name, decode_concepts, warn_about_alphas
from .design import match_recordings
from .results import DecodingResult
from .settings import Settings


@overload
def decode(
    epochs: Recording, features: FeatureSpace, **options: object
) -> DecodingResult: ...
@overload
def decode(
    epochs: Recording, features: Mapping[Name, FeatureSpace], **options: object
) -> dict[Name, DecodingResult]: ...
@mne.verbose
@takes_options(Settings)
@fill_doc()
def decode(
    epochs: Recording,
    features: FeatureSpace | Mapping[Name, FeatureSpace],
    *,
    test_set: Labels | Recording | None = None,
    transfer_to: Recording | None = None,
    test_concepts: Concepts = None,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> DecodingResult | dict[Name, DecodingResult]:
    """Decode the features of unseen concepts over time, and test the result.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked | iterable of mne.SourceEstimate
        The brain data. The trials of each concept are averaged; Epochs that are
        not preloaded are read a few at a time.
    features : FeatureSpace | dict of FeatureSpace
        The vectors to decode, joined with the brain data by label. With several
        spaces, the work on the brain data is done once.
    test_set : array-like | mne.Epochs | list of mne.Evoked | None
        A fixed test set in place of ``cv``: concepts to hold out, or other data
        that share no concept with ``epochs``.
    transfer_to : mne.Epochs | list of mne.Evoked | None
        Train on ``epochs`` and test on these data, from another participant or
        condition. A tested concept is still left out of training. Channels are
        matched by name, and scaled as in training.
    test_concepts : str | array-like | None
        ``concepts`` for the recording in ``test_set`` or ``transfer_to``. None takes
        the same metadata column, or event names.
    %(options)s
    %(threads)s
    %(verbose)s

    Returns
    -------
    result : DecodingResult | dict of DecodingResult
        A dict, with the same keys, if ``features`` is one.

    Examples
    --------
    >>> result = decode(epochs, features, concepts="word", rng=0)  # doctest: +SKIP
    >>> result.significant_ranges()["text"]  # doctest: +SKIP
    >>> result.plot()  # doctest: +SKIP
    """
    spaces = check_spaces(features)
    other, held_out = split_test_set(test_set, transfer_to)
    settings = Settings(test_set=held_out, **options)
    known = [label for space in spaces.values() for label in space.labels]
    if other is None:
        if test_concepts is not None:
            raise ValueError(
                "test_concepts labels the trials of a second recording, and there is "
                "none. To hold concepts out, give them as test_set."
            )
        train, test = settings.gather(epochs, known, noise=settings.denoise), None
    else:
        if test_concepts is None and not isinstance(settings.concepts, str | None):
            raise ValueError(
                "concepts labels the training trials one by one, so give the test "
                "trials' labels as test_concepts."
            )
        # Whitening must wait until both have the same channels.
        first = second = replace(settings, noise_cov=None)
        if test_concepts is not None:
            second = replace(first, concepts=test_concepts)
        pair = match_recordings(
            first.gather(epochs, known, noise=settings.denoise),
            second.gather(other, known),
        )
        train, test = (data.whiten(settings.noise_cov) for data in pair)
    transfer = transfer_to is not None
    results = decode_concepts(
        train, spaces, settings, test=test, transfer=transfer, n_jobs=n_jobs
    )
    warn_about_alphas(settings, results.values())
    return results if isinstance(features, Mapping) else results[None]


def split_test_set(
    test_set: Labels | Recording | None, transfer_to: Recording | None = None
) -> tuple[Recording | None, Labels | None]:
    """Return the second recording and the concepts to hold out, if any."""
    if test_set is None:
        return transfer_to, None
    if not isinstance(test_set, mne.BaseEpochs):
        test_set = [test_set] if np.isscalar(test_set) else list(test_set)
        if all(np.isscalar(item) for item in test_set):
            return transfer_to, test_set
    if transfer_to is not None:
        raise ValueError("With transfer_to, test_set must be a list of concepts.")
    return test_set, None
