"""Representational similarity analysis in a report: findings, figures and methods."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from ..features import FeatureSpace
from ..inputs import counted
from ..rsa import ClusterResult, SearchlightResult, SensorRSATest
from ..stats import format_ranges, significant_ranges
from ..viz.features import plot_similarity
from .evidence import Evidence, Subject
from .render import Block, Plot
from .words import listed, ms, p_value, sentences, when

Spaces = Mapping[str, FeatureSpace]
_MOST_WINDOWS = 6  # in a figure of maps
_THESE_CONCEPTS = (
    "Clusters are tested over participants alone, so they hold for these concepts "
    "only: a chance match with other activity repeats in everyone."
)
_HEMISPHERES = {"lh": "left", "rh": "right"}
_CORRELATIONS = {
    "spearman": "Spearman's correlation",
    "pearson": "Pearson's correlation",
    "partial-spearman": "Spearman's partial correlation, given the other spaces",
    "partial": "Pearson's partial correlation, given the other spaces",
}


def locate_similarity(subject: Subject) -> Iterator[str]:
    """Say where and when RSA is significant."""
    if (study := subject.study) is None:
        return
    for space in subject.spaces:
        texts = []
        if test := study.sensor_rsa.get(space.label):
            texts.append(_at_sensors(test, space))
        if clusters := study.clusters.get(space.label):
            texts.append(_in_clusters(clusters, space))
        yield when(texts, f"For {space.name}: {sentences(*texts)}")
    if any((t.pvalues < t.alpha).any() for t in study.clusters.values()):
        example = next(iter(study.clusters.values()))
        yield sentences(
            _THESE_CONCEPTS,
            when(
                not (example.correct_windows or example.joint),
                "Each window was tested alone, so some are expected by chance.",
            ),
        )


def _at_sensors(test: SensorRSATest, space: Evidence) -> str:
    ranges = {
        kind: significant_ranges(p < test.alpha, test.times)
        for kind, p in test.pvalues_corrected.items()
    }
    n_participants = len(next(iter(test.scores.values())))
    if 1 / min(test.n_permutations, 2**n_participants) >= test.alpha:
        return "Sensor RSA is undecided, with so few participants or permutations."
    if not any(ranges.values()):
        return "Sensor RSA is significant in no window."
    if space.failed:
        return "Sensor RSA is significant in some windows."
    times = (
        f"{k} windows that end at {format_ranges(r)}" for k, r in ranges.items() if r
    )
    return f"Sensor RSA is significant in {', and in '.join(times)}."


def _in_clusters(test: ClusterResult, space: Evidence) -> str:
    if 1 / test.n_permutations >= test.alpha:
        return (
            f"The searchlight is undecided: {counted(test.n_permutations, 'sign flip')}"
            f" of {test.n_participants} participants cannot give p < {test.alpha:g}."
        )
    found = test.clusters.query("significant")
    if len(found) and not space.found:
        return (
            f"The searchlight finds {counted(len(found), 'significant cluster')}. With "
            "no significant decoding, that may be a chance match, and is no finding."
        )
    positive = found[found["mass"] > 0]
    text = "The searchlight finds no significant cluster of positive scores."
    if len(positive):
        largest = positive.loc[positive["mass"].idxmax()]
        side = _HEMISPHERES.get(largest.get("hemi"))
        time = f" in the {largest.window} window that ends at {ms(largest.peak_time)}"
        where = f" in the {side} hemisphere" if side else ""
        text = (
            f"The searchlight finds {counted(len(positive), 'significant cluster')} of "
            f"positive scores. {'The largest' if len(positive) > 1 else 'It'} "
            f"({p_value(largest.p)}) peaks at {largest.peak_score:.2f}"
            f"{where}{when(not space.failed, time)}."
        )
    if negative := len(found) - len(positive):
        text += f" Scores are significantly negative in {counted(negative, 'cluster')}."
    return text


def similarity_figures(subject: Subject, features: Spaces) -> Iterator[Block]:
    """Show the maps, the sensors' similarities and those of the features."""
    study = subject.study
    if study:
        for model, clusters in study.clusters.items():
            yield from _cluster_maps(model, clusters)
        if len(study.searchlights) == 1:
            for model, maps in next(iter(study.searchlights.values())).items():
                caption = "RSA scores of this one participant, which were not tested."
                yield Plot(f"Searchlight RSA, {model}", caption, maps.plot)
        for model, test in study.sensor_rsa.items():
            ceiling = "partial" not in test.rsa_metric
            caption = "Mean and standard error over participants"
            caption += ", with the noise ceiling." if ceiling else "."
            yield Plot(f"Sensor RSA, {model}", caption, test.plot)
    if study and (rdms := study.sensor_rdms):
        known = (s.categories for s in features.values() if rdms.categories is None)
        caption = f"The {rdms.metric} distances between the responses to the concepts"
        caption += ", averaged over participants." if subject.group else "."
        draw = partial(rdms.plot, categories=next(filter(None, known), None))
        yield Plot("Distances at the sensors", caption, draw)
    if features:
        draw = partial(plot_similarity, features, concepts=subject.first.concepts)
        caption = "How alike each pair of concepts is, by the features alone."
        yield Plot("Similarity of the features", caption, draw)


def _cluster_maps(model: str, test: ClusterResult) -> Iterator[Plot]:
    """Draw the windows that have significant clusters, if any do."""
    found = test.clusters.query("significant")
    if found.empty:
        return
    spans = found[["tmin", "tmax"]].to_numpy()
    times = test.times[test.tested]
    times = times[((spans[:, :1] <= times) & (times <= spans[:, 1:])).any(axis=0)]
    shown = np.unique(np.linspace(0, len(times) - 1, _MOST_WINDOWS).round()).astype(int)
    kinds = [kind for kind in test.windows if kind in set(found["window"])]
    caption = sentences(
        "The participants' mean RSA score inside significant clusters; the rest is "
        "grey. A cluster's edges are not themselves tested.",
        _THESE_CONCEPTS,
        when(
            len(shown) < len(times),
            f"Of {len(times)} windows with such clusters, {len(shown)} are shown.",
        ),
    )
    draw = partial(test.plot, times[shown], windows=kinds)
    yield Plot(f"Searchlight RSA, {model}", caption, draw)


def describe_rsa(subject: Subject, features: Spaces) -> str:
    """Describe the similarity analyses that ran."""
    if (study := subject.study) is None:
        return ""
    maps = next((m for own in study.searchlights.values() for m in own.values()), None)
    test = next(iter(study.sensor_rsa.values()), None)
    clusters = next(iter(study.clusters.values()), None)
    return sentences(
        _describe_searchlight(maps) if maps else "",
        _describe_models(features) if maps or test else "",
        _describe_clusters(clusters) if clusters else "",
        _describe_sensor_test(test) if test else "",
    )


def _describe_models(features: Spaces) -> str:
    names: dict[str, list[str]] = {}
    for name, space in features.items():
        names.setdefault(space.describe_rdm(), []).append(name)
    uses = [
        how + when(len(names) > 1, f" for {listed(own)}") for how, own in names.items()
    ]
    return f"The features were compared by {'; '.join(uses)}." if uses else ""


def _describe_searchlight(maps: SearchlightResult) -> str:
    metric = _CORRELATIONS.get(maps.rsa_metric, maps.rsa_metric)
    return sentences(
        "Searchlight representational similarity analysis (RSA) took the "
        f"{maps.stc_rdm_metric} distances between the concepts' source estimates, in "
        f"patches of {100 * maps.spatial_radius:g} cm radius and in "
        f"{listed(maps.windows)} windows. It compared them with the features' by "
        f"{metric}.",
        when(maps.confound_names, "The confounds were removed from both first."),
    )


def _describe_clusters(test: ClusterResult) -> str:
    scope = "over space, in each window alone"
    if test.joint:
        scope = "over space and time, through which they could extend"
    elif test.correct_windows:
        scope = "over space and over all tested windows"
    windows = "all windows"
    if not test.tested.all():
        windows = f"the windows that end at {listed(map(ms, test.times[test.tested]))}"
    return (
        f"In {windows}, the participants' maps were tested against zero with "
        f"{counted(test.n_permutations, 'sign flip')} "
        f"({'one' if test.tail else 'two'}-tailed). Clusters were formed at "
        f"p < {test.threshold_p:g}, and their mass corrected {scope}, at "
        f"p < {test.alpha:g}."
    )


def _describe_sensor_test(test: SensorRSATest) -> str:
    correction = "the maximum" if test.correction == "max" else "cluster mass"
    return (
        f"At the sensors, each participant's {test.metric} distances were compared "
        f"with the features' by {_CORRELATIONS.get(test.rsa_metric, test.rsa_metric)}. "
        "A window had to pass both sign flips of the participants and "
        f"{counted(test.n_permutations, 'permutation')} of the concepts, one-tailed "
        f"and corrected over windows by {correction}."
    )
