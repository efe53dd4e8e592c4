"""`find_arrivals`: when new information comes, in one recording or a group."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeGuard, TypeVar, cast, overload

import mne

from .._docs import fill_doc
from .._options import takes_options
from ..arrivals import Arrivals, time_arrivals
from ..decoding.settings import Seed
from ..features.space import FeatureSpace, check_spaces
from ..inputs import Estimate, Recording, Selection
from .loading import Source
from .participants import NoiseCovs, Participants, gather_participants

Name = TypeVar("Name", bound=Hashable)


@overload
def find_arrivals(
    epochs: Source[Recording] | Participants, features: FeatureSpace, **options: object
) -> Arrivals: ...
@overload
def find_arrivals(
    epochs: Source[Recording] | Participants,
    features: Mapping[Name, FeatureSpace],
    **options: object,
) -> dict[Name, Arrivals]: ...
@mne.verbose
@takes_options(Selection, exclude=["categories"])
@fill_doc()
def find_arrivals(
    epochs: Source[Recording] | Participants,
    features: FeatureSpace | Mapping[Name, FeatureSpace],
    *,
    noise_cov: NoiseCovs = None,
    rng: Seed = None,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> Arrivals | dict[Name, Arrivals]:
    """Find the dimensions of the features that the brain carries, and when each comes.

    A decoding curve goes on improving for as long as averaging noise away pays, even
    if nothing new arrives. These onsets do not depend on the noise, so they can tell
    whether information accumulates. The method is this package's own and has not been
    peer reviewed; :doc:`/guide/arrivals` has its assumptions and error rates.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked | list of mne.SourceEstimate | dict | list
        One recording, or participants as in :func:`run_study`: a dict or list of
        recordings, file names or functions that return a recording. Participants can
        have different channels, and lack some concepts.
    features : FeatureSpace | dict of FeatureSpace
        The concepts' vectors, joined with the brain data by label.
    noise_cov : mne.Covariance | path-like | dict | None
        Whitens the channels, for all or for each participant. It helps where concepts
        have no repeated trials, from which the noise is otherwise estimated.
    rng : int | numpy.random.Generator | None
        Seeds the permutations, the held-out concepts and the bootstrap.
    %(options)s
    %(verbose)s

    Returns
    -------
    arrivals : Arrivals | dict of Arrivals
        A dict, with the same keys, if ``features`` is one.

    Examples
    --------
    >>> arrivals = find_arrivals(files, features, concepts="word")  # doctest: +SKIP
    >>> print(arrivals.summary)  # doctest: +SKIP
    >>> arrivals.plot()  # doctest: +SKIP
    """
    spaces, selection = check_spaces(features), Selection(**options)
    participants = epochs if _is_group(epochs) else [cast(Source[Recording], epochs)]
    found = gather_participants(
        participants, spaces, selection, noise_cov, arrivals=True
    )
    results = time_arrivals(list(found.filtered.values()), spaces, rng=rng)
    return results if isinstance(features, Mapping) else results[None]


def _is_group(given: object) -> TypeGuard[Participants]:
    if isinstance(given, list | tuple):
        return not any(isinstance(item, mne.Evoked | Estimate) for item in given)
    return isinstance(given, Mapping)
