"""The core of `find_arrivals`: from participants' data to results."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._progress import advance, bar, part, progress, shares
from .._provenance import versions
from .._resources import check_memory, limit_blas
from ..decoding.engine.denoise import fit_denoiser
from ..decoding.settings import Seed, make_seed
from ..features import FeatureSpace
from ..inputs import ConceptData, confound_basis, match_labels, unique_labels
from . import dimensions
from .onsets import time_dimensions
from .products import Covariates
from .result import FEWEST_CONCEPTS, Arrivals

Name = TypeVar("Name", bound=Hashable)


def filter_noise(data: ConceptData) -> ConceptData:
    """Turn channels into centred components that favour what repeats over trials.

    One filter serves all bins and knows no features, so it moves nothing in time.
    """
    responses, everyone = data.data.mT, np.arange(len(data.concepts))
    denoiser = fit_denoiser(responses, data.noise, data.counts, everyone)
    components = denoiser.apply(responses - responses.mean(axis=0)).mT
    names = [f"component {number}" for number in range(components.shape[1])]
    return replace(
        data,
        data=components,
        ch_names=names,
        info=None,
        vertices=None,
        noise=None,
        before=None,
    )


def time_arrivals(
    data: Sequence[ConceptData],
    spaces: Mapping[Name, FeatureSpace],
    *,
    rng: Seed = None,
) -> dict[Name, Arrivals]:
    """Time each space's dimensions, given each participant's `filter_noise` data.

    Their bins must agree. Their concepts and channels need not.
    """
    seed, times = make_seed(rng), data[0].times
    concepts, _ = unique_labels([label for one in data for label in one.concepts])
    covariates = _group_covariates(data, concepts)
    nothing = Arrivals(
        times=times,
        bin_width=data[0].bin_width,
        concepts=concepts,
        energy=np.empty((0, len(times))),
        energy_error=np.empty((0, len(times))),
        peaks=np.empty(0),
        onsets=np.empty(0),
        intervals=np.empty((0, 2)),
        positions=np.empty((0, len(concepts))),
        n_participants=len(data),
        n_confounds=covariates.basis.shape[1] - 1,
        seed=seed,
        versions=versions(),
    )
    for space in spaces.values():
        match_labels(concepts, space.labels)
    if covariates.n_free + 1 < FEWEST_CONCEPTS:
        return dict.fromkeys(spaces, nothing)

    def time_space(space: FeatureSpace) -> Arrivals:
        # No brain data go into the components, so all concepts can.
        everything = np.ones(len(concepts), dtype=bool)
        targets = space.targets(concepts).fit(everything, axes=False)
        return _time_space(products, targets, covariates, nothing)

    with bar("Timing arrivals"), limit_blas(len(concepts) < 500):
        summing, timing = shares([len(data), 5 * len(spaces)])
        with part(summing):
            products = _sum_products(data, concepts)
        with part(timing):
            results = progress(map(time_space, spaces.values()), len(spaces))
            return dict(zip(spaces, results, strict=True))


def _confounds(data: ConceptData) -> np.ndarray:
    if data.confounds is None:
        return np.empty((len(data.concepts), 0))
    return data.confounds


def _group_covariates(data: Sequence[ConceptData], concepts: np.ndarray) -> Covariates:
    """Return the confounds to take out of the features: the fullest participant's.

    Each participant's own are taken out of their data, which is what keeps a confound
    from passing for a dimension.
    """
    fullest = max(data, key=lambda one: len(one.concepts))
    known = _confounds(fullest)
    columns = np.tile(known.mean(axis=0), (len(concepts), 1))
    columns[match_labels(fullest.concepts, concepts)] = known
    return Covariates(confound_basis(columns))


def _sum_products(data: Sequence[ConceptData], concepts: np.ndarray) -> np.ndarray:
    """Add the participants' products up, as a share of their data's variance."""
    shape = len(data[0].times), len(concepts), len(concepts)
    size = 8 * int(np.prod(shape))
    check_memory(size, "The concepts' products", "Use wider bins or an earlier tmax.")
    products = np.zeros(shape)
    for one in data:
        covariates = Covariates(confound_basis(_confounds(one)))
        rows = match_labels(one.concepts, concepts)
        pairs = np.ix_(rows, rows)
        for total, in_bin in zip(products, np.moveaxis(one.data, 2, 0), strict=True):
            total[pairs] += covariates.clean(in_bin @ in_bin.T)
            advance(1 / (len(data) * len(products)))
    products /= sum(len(one.ch_names) for one in data)
    return products


def _time_space(
    products: np.ndarray, targets: np.ndarray, covariates: Covariates, result: Arrivals
) -> Arrivals:
    """Fill an empty ``result`` in, as far as the data allow."""
    rng = np.random.default_rng(result.seed)
    components = dimensions.principal_components(targets, covariates)
    if not components.size:
        return replace(result, pvalue=1.0)
    with part(0.65):
        pvalue = dimensions.information_pvalue(products, components, covariates, rng)
    result = replace(result, pvalue=pvalue)
    if not result.has_information:
        return result

    k, bins = dimensions.choose_scope(products, components)
    components = components[:, :k]
    count, limit = dimensions.count_dimensions(
        products[bins], components, covariates, rng
    )
    advance(0.3)
    if not count:
        return result
    energy, influence, positions = dimensions.held_out_energies(
        products, components, bins, count, rng
    )
    timing = time_dimensions(energy, influence, rng)
    start = result.times[0] - result.bin_width
    return replace(
        result,
        energy=energy[timing.kept],
        energy_error=np.linalg.norm(influence, axis=0)[timing.kept],
        peaks=timing.peaks,
        onsets=start + result.bin_width * timing.onsets,
        intervals=start + result.bin_width * timing.intervals,
        positions=positions[timing.kept],
        accumulates=timing.accumulates,
        # A dimension that was found but could not be timed may have come at any time.
        detection_limit=limit if len(timing.kept) == count else 1.0,
    )
