"""`decode`: from Epochs and features to a tested result."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import mne
import numpy as np
from sklearn.base import is_classifier

from .._provenance import versions
from ..features.space import FeatureSpace, check_spaces
from ..inputs import check_windows, count_bins, gather_concepts, unique_labels
from .design import make_design, match_recordings
from .engine import Problem, Scoring, solve
from .estimators import ZeroShotRegressor
from .permutations import draw_permutations, make_seed
from .results import DecodingResult
from .results.curves import Contrast, WindowResult, check_correction


@mne.verbose
def decode(
    epochs: Any,
    features: FeatureSpace | Mapping[Any, FeatureSpace],
    *,
    concepts: Any = None,
    picks: Any = None,
    tmin: float | None = 0.0,
    tmax: float | None = None,
    bin_width: float = 0.02,
    windows: str | Sequence[str] = ("sliding", "cumulative"),
    window_width: float | None = None,
    noise_cov: mne.Covariance | None = None,
    estimator: Any = None,
    scoring: str = "euclidean",
    cv: Any = None,
    categories: Any = None,
    test_set: Any = None,
    transfer_to: Any = None,
    test_concepts: Any = None,
    n_permutations: int = 1000,
    permute: str = "concepts",
    concept_pool: Any = None,
    correction: str = "fdr",
    rng: Any = None,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
) -> Any:
    """Decode the features of unseen concepts over time, and test the result.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked | iterable of mne.SourceEstimate
        The brain data. The trials of each concept are averaged; Epochs that are
        not preloaded are read a few at a time.
    features : FeatureSpace | dict of FeatureSpace
        The vectors to decode, joined with the brain data by label. With several
        spaces, the work on the brain data is done once.
    concepts : str | array-like, shape (n_trials,) | None
        A metadata column's name, one label a trial, or None for the event names
        (the comments, for Evoked). In a name such as ``"picture/dog"``, the tag
        that has features is the concept.
    picks : str | array-like | mne.Label | list of mne.Label | None
        Channels, or for source estimates labels. None is the good data channels.
    tmin : float | None
        Start of the first bin, in seconds. None is the first sample.
    tmax : float | None
        Bins that end after this time, or that the data do not fill, are dropped.
    bin_width : float
        Samples are averaged in bins this wide, in seconds.
    windows : str | sequence of str
        Any of ``"sliding"`` (the latest bin), ``"cumulative"`` (all bins so far,
        side by side), ``"average"`` (their mean, a control for noise averaging) and
        ``"generalizing"`` (train on one sliding window, test on each).
    window_width : float | None
        Width of a sliding window, a multiple of ``bin_width``; None is one bin.
        Windows of every kind then end from ``tmin + window_width`` on.
    noise_cov : mne.Covariance | None
        If given, the channels are whitened with it first.
    estimator : scikit-learn regressor | None
        None is ``ZeroShotRegressor()``, which takes the fast path. Any other
        regressor is refitted on the z-scored predictors and targets of each fold,
        window and permutation.
    scoring : str
        ``"euclidean"`` or ``"cosine"`` distance; or, by cosine distance among the
        concepts held out together, ``"rank"``, ``"2-vs-2"`` or top-k retrieval,
        such as ``"top-5"``.
    cv : int | str | scikit-learn splitter | iterable | None
        Folds of concepts, never of trials: a number of random folds (always the
        same ones), ``"leave-one-out"``, ``"leave-two-out"``,
        ``"leave-one-category-out"``, a splitter (whose ``y`` and ``groups`` are the
        categories), or pairs of indices into the sorted concepts. None leaves one
        out up to 150 concepts (for rank and 2-vs-2, two up to 80) and else makes
        10 folds; for top-k it makes 2 to 10 folds, of at least 10 and 2k concepts
        where there are enough.
    categories : str | dict | None
        A metadata column's name, or each concept's category. None takes those of
        the features.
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
    n_permutations : int
        How often concepts and features are paired at random and everything is
        refitted. 0 skips the tests.
    permute : "concepts" | "within-categories"
        The first tests for any information, the second for more than category.
    concept_pool : array-like | None
        Draw the permutations over these concepts, then skip those not in the data.
        With one pool and seed, participants who lack different concepts still get
        matching permutations, which a group test needs.
    correction : "fdr" | "max" | "cluster"
        How ``pvalues_corrected`` accounts for the many windows.
    rng : int | numpy.random.Generator | None
        Seeds the permutations. The seed used is in ``result.settings``.
    n_jobs : int | None
        The number of threads; results do not depend on it. None is as many as
        NumPy's linear algebra would use.
    %(verbose)s

    Returns
    -------
    result : DecodingResult | dict of DecodingResult
        A dict, with the same keys, if ``features`` is one.
    """
    spaces = check_spaces(features)
    kinds = check_windows(windows)
    scorer = Scoring(scoring)
    estimator = check_estimator(estimator)
    fast = type(estimator) is ZeroShotRegressor
    check_correction(correction)
    seed = make_seed(rng)
    gather = partial(
        gather_concepts,
        picks=picks,
        tmin=tmin,
        tmax=tmax,
        bin_width=bin_width,
        categories=categories,
        known=[label for space in spaces.values() for label in space.labels],
    )
    other, fixed = split_test_set(test_set, transfer_to)
    if other is None and test_concepts is not None:
        raise ValueError(
            "test_concepts labels the trials of a second recording, and there is none. "
            "To hold concepts out, give them as test_set."
        )
    train = gather(epochs, concepts=concepts)
    if other is None:
        test = train = train.whiten(noise_cov)
    else:
        labels = _test_labels(concepts, test_concepts)
        pair = match_recordings(train, gather(other, concepts=labels))
        train, test = (data.whiten(noise_cov) for data in pair)
    width = count_bins(window_width, train.bin_width, len(train.times))
    design = make_design(train, test, list(spaces.values()), cv, fixed, scorer)
    n_tested, n_concepts = len(design.n_trials), len(design.concepts)
    permutations, scheme = draw_permutations(
        design, n_permutations, permute, concept_pool, seed
    )
    pairings = np.tile(np.arange(n_concepts), (1 + n_permutations, 1))
    pairings[1:, :n_tested] = permutations
    problem = Problem(
        design.train_data,
        design.test_data,
        width,
        kinds,
        design.folds.splits,
        pairings,
        [space.targets(design.concepts) for space in spaces.values()],
        scorer,
        estimator.alpha_grid() if fast else None,
        fast and bool(estimator.alpha_per_target),
        estimator,
    )
    mne.utils.logger.info(
        f"Decoding {n_tested} concepts from {len(train.ch_names)} channels in "
        f"{problem.n_windows} windows ({design.folds.name}, {n_permutations} "
        "permutations)"
    )
    solved = solve(problem, n_jobs)
    settings = dict(
        tmin=round(float(train.times[0] - train.bin_width), 12),
        tmax=float(train.times[-1]),
        bin_width=float(train.bin_width),
        window_width=round(float(width * train.bin_width), 12),
        whitened=noise_cov is not None,
        estimator=" ".join(repr(estimator).split()),
        alphas=estimator.alpha_grid().tolist() if fast else None,
        alpha_per_target=problem.per_target,
        scoring=scoring,
        cv=design.folds.name,
        transfer=transfer_to is not None,
        n_permutations=int(n_permutations),
        permuted=scheme,
        correction=correction,
        seed=seed,
        concept_pool=None
        if concept_pool is None
        else unique_labels(concept_pool)[0].tolist(),
        versions=versions(),
    )
    results = {}
    for (name, space), scores in zip(spaces.items(), solved, strict=True):
        results[name] = DecodingResult(
            windows={
                kind: WindowResult(
                    scores.observed[kind],
                    scores.null[kind],
                    scores.alphas[kind] if fast else None,
                    scoring,
                    correction,
                )
                for kind in kinds
            },
            contrasts={
                control: Contrast(t[0], t[1:], scoring, correction)
                for control, t in scores.t_values.items()
            },
            concepts=design.concepts[:n_tested],
            times=train.times[width - 1 :],
            baseline=scores.baseline,
            permutations=permutations,
            folds=[held_out for _, held_out in design.folds.splits],
            n_trials=design.n_trials,
            ch_names=train.ch_names,
            settings=dict(
                settings,
                name=None if name is None else str(name),
                n_features=space.vectors.shape[1],
                n_components=space.n_components,
                n_concepts=n_concepts,
            ),
        )
    warn_about_alphas(estimator, results.values())
    return results if isinstance(features, Mapping) else results[None]


def check_estimator(estimator: Any) -> Any:
    """Return the regressor that ``estimator`` stands for."""
    if estimator is None:
        return ZeroShotRegressor()
    if isinstance(estimator, ZeroShotRegressor) and estimator.features is not None:
        raise ValueError(
            "The features are an argument of their own here; leave them out of the "
            "ZeroShotRegressor."
        )
    usable = hasattr(estimator, "predict") and not isinstance(estimator, type)
    if not usable or is_classifier(estimator):
        raise TypeError(
            f"estimator must be a scikit-learn regressor, got {estimator!r}."
        )
    return estimator


def warn_about_alphas(estimator: Any, results: Iterable[DecodingResult]) -> None:
    """Warn, once for all the results, if the user's grid of alphas starts too high."""
    if type(estimator) is ZeroShotRegressor:
        chosen = [each.alphas for result in results for each in result.values()]
        lowest = [np.nanmin(alphas) for alphas in chosen if alphas is not None]
        estimator.check_chosen(np.array(lowest))


def _test_labels(concepts: Any, test_concepts: Any) -> Any:
    """Return ``concepts`` for the test recording."""
    if test_concepts is not None:
        return test_concepts
    if concepts is not None and not isinstance(concepts, str):
        raise ValueError(
            "concepts labels the training trials one by one, so give the test "
            "trials' labels as test_concepts."
        )
    return concepts


def split_test_set(test_set: Any, transfer_to: Any) -> tuple[Any, Any]:
    """Return the other recording, if any, and ``fixed`` for `make_design`."""
    if test_set is None:
        return transfer_to, None
    if np.isscalar(test_set):
        test_set = [test_set]
    if not isinstance(test_set, mne.BaseEpochs):
        test_set = list(test_set)
        if all(np.isscalar(item) for item in test_set):
            return transfer_to, test_set
    if transfer_to is not None:
        raise ValueError("With transfer_to, test_set must be a list of concepts.")
    return test_set, True
