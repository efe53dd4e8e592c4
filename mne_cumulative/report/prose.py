"""Findings and methods in plain sentences, as unescaped text."""

from contextlib import suppress

import numpy as np

from ..decoding import DecodingResult
from ..inputs import CUMULATIVE, GENERALIZING, counted
from ..study import GroupResult, NoSuchResult

_CORRECTIONS = {
    "fdr": "the false discovery rate (Benjamini-Hochberg)",
    "max": "the maximum statistic",
    "cluster": "cluster mass",
}
_SCORES = {
    "euclidean": "the Euclidean distance from the predicted to the true vector",
    "cosine": "the cosine distance from the predicted to the true vector",
    "rank": "the true vector's rank, by cosine distance, among those held out with it",
    "2-vs-2": "2-vs-2 accuracy, by cosine distance, among concepts held out together",
}


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def findings(result: DecodingResult) -> str:
    """Say what one result shows."""
    if not len(result.permutations):
        return "Nothing was tested against chance, as there were no permutations."
    ranges = result.significant_ranges()["text"]
    sentences = [
        f"{kind.capitalize()} decoding "
        + ("never beats chance." if text == "none" else f"beats chance at {text}.")
        for kind in result.curve_kinds
        for text in [ranges[f"{kind} beats chance"]]
    ]
    for control in result.contrasts:
        wins = [
            f"{winner.capitalize()} windows do better than {loser} ones at {text}."
            for winner, loser in (
                (CUMULATIVE.name, control),
                (control, CUMULATIVE.name),
            )
            if (text := ranges[f"{winner} beats {loser}"]) != "none"
        ]
        sentences += wins or [
            f"Cumulative and {control} windows do not differ significantly."
        ]
    if CUMULATIVE.name in result:
        plateau = result.plateau()
        sentences.append(
            f"There is no plateau: {plateau.reason}."
            if plateau.reason
            else f"The plateau is at {plateau}."
        )
    if GENERALIZING.name in result:
        onset = result.generalization_onset()
        sentences.append(
            "Decoders do not steadily generalize to the next window."
            if np.isnan(onset)
            else f"Decoders generalize to the next window from {_ms(onset)}."
        )
    return " ".join(sentences)


def group_findings(group: GroupResult) -> list[str]:
    """Say what a group shows, one paragraph a question."""
    paragraphs, n_participants = [], len(group.participants)
    if group.no_grand_average:
        paragraphs.append(f"There is no grand average. {group.no_grand_average}")
    if not len(group.first.permutations):
        return [*paragraphs, findings(group.first)]
    try:
        fitted = group.plateau_model()
    except NoSuchResult as error:
        paragraphs.append(f"Participants' plateaus were not compared. {error}")
    else:
        means = fitted.means["mean"].sort_values()
        order = ", ".join(f"{model} {_ms(time)}" for model, time in means.items())
        text = f"Over participants, the mean plateaus are: {order}."
        with suppress(NoSuchResult):  # one participant, or one space
            anova = group.compare_plateaus().anova
            f, df1, df2, p = anova.loc["model", ["F", "df1", "df2", "p"]]
            verb = "differ" if p < 0.05 else "do not differ significantly"
            test = f"F({df1:.0f}, {df2:.0f}) = {f:.2f}, {_p(p)}"
            text += f" They {verb} between feature spaces ({test})."
        assert fitted.participant_means is not None
        used = {*fitted.means.index, *fitted.participant_means.index}
        if left := [
            name for name in (*group.models, *group.participants) if name not in used
        ]:
            text += f" Left out, for not beating chance: {', '.join(left)}."
        paragraphs.append(text)
    try:
        onsets = group.onset_tests()
    except NoSuchResult:
        pass  # each model's paragraph below says that it has no plateau
    else:
        if later := list(onsets.index[onsets["p"] < 0.05]):
            paragraphs.append(
                "In the grand average, the plateau comes after generalization starts "
                f"(one-sided p < 0.05) for {', '.join(later)}: decoding goes on "
                "improving while earlier patterns are held."
            )
    for model in group.models:
        text = f"{model}:"
        if model in group.grand_average:
            text = f"{model}, grand average: {findings(group.grand_average[model])}"
        if CUMULATIVE.name in group.results_of(model)[0]:
            count = sum(
                (r[CUMULATIVE.name].pvalues_corrected < 0.05).any()
                for r in group.results_of(model)
            )
            text += (
                f" Cumulative decoding beats chance in {count} of {n_participants} "
                "participants."
            )
        if model in group.clusters:
            clusters = group.clusters[model]
            count = (clusters.pvalues < clusters.alpha).sum()
            text += f" Searchlight RSA finds {count} significant cluster(s)."
        paragraphs.append(text)
    return paragraphs


def methods(results: list[DecodingResult], resampled: bool = False) -> str:
    """Describe how the results, one for each feature space, were computed."""
    first = results[0]
    s = first.settings
    binning = "resampled to" if resampled else "averaged in"
    spaces = "; ".join(_describe_space(result) for result in results)
    model = s["estimator"]
    if s["alphas"] is not None:
        scope = (
            "for each target dimension" if s["alpha_per_target"] else "for all targets"
        )
        model = (
            f"ridge regression, with one penalty {scope} chosen by leave-one-out "
            f"error from {len(s['alphas'])} values "
            f"({s['alphas'][0]:g} to {s['alphas'][-1]:g}),"
        )
    score = _SCORES.get(s["scoring"]) or (
        f"{s['scoring']} retrieval, by cosine distance, among those held out together"
    )
    text = (
        f"Trials were averaged for each of {s['n_concepts']} concepts, and "
        f"{len(first.ch_names)} {'whitened ' * s['whitened']}channels were {binning} "
        f"bins of {1000 * s['bin_width']:g} ms from {_ms(s['tmin'])} to "
        f"{_ms(s['tmax'])}. "
        f"The window kinds were {', '.join(first)}; a sliding window spans "
        f"{1000 * s['window_width']:g} ms, and a window's time is its end. "
        f"Feature vectors ({spaces}) were predicted by {model} for concepts left out "
        f"of training ({s['cv']}{', tested on a second recording' * s['transfer']}). "
        "Predictors and features were z-scored, and any PCA fitted, on the training "
        f"concepts only. The score was {score}."
    )
    if excluded := s.get("excluded_trials"):
        text += (
            f" For an RMS of over {s['reject']:g} times the median, we left out "
            f"{counted(len(excluded), 'trial')}."
        )
    if s["n_permutations"]:
        text += (
            f" Scores were compared with {s['n_permutations']} permutations "
            f"{s['permuted']} (seed {s['seed']}), and window kinds with each other by "
            "the paired t under the same permutations; p-values were corrected over "
            f"windows by {_CORRECTIONS[s['correction']]}, at 0.05."
        )
    if CUMULATIVE.name in first:
        text += (
            " A concept's plateau is the first cumulative window with 95% of its "
            "largest gain over the first window."
        )
    return text


def _describe_space(result: DecodingResult) -> str:
    s = result.settings
    name = f"{s['name']}: " if s["name"] else ""
    pca = f", {s['n_components']} principal components" if s["n_components"] else ""
    return f"{name}{s['n_features']} dimensions{pca}"


def group_methods(group: GroupResult) -> str:
    """Describe how a group's results were computed."""
    first = next(iter(group.participants.values()))
    text = (
        f"{len(group.participants)} participant(s) were analysed alike; the counts "
        f"here are the first one's. {methods(list(first.values()), group.resampled)} "
        "Concepts that never improve "
        + (
            "were left out."
            if group.no_gain == "nan"
            else "were given the first window."
        )
        + " Plateaus were described by a linear mixed model (participant by feature "
        "space, a random intercept for each concept, REML, Satterthwaite's degrees of "
        "freedom). Feature spaces were compared on the participants' mean plateaus, "
        "with a random intercept for each participant and Tukey contrasts."
    )
    counts = group.coverage()["n_excluded_trials"].iloc[: len(group.participants)]
    if counts.any():
        who = ", ".join(f"{n} of {name}" for name, n in counts[counts > 0].items())
        text += f" In all participants, the trials left out for their size were: {who}."
    if group.grand_average:
        text += (
            " The grand average took the concepts that all participants have, and each "
            "channel from those in whom it is good."
        )
    if group.searchlights:
        maps = next(iter(next(iter(group.searchlights.values())).values()))
        text += (
            f" Searchlight RSA compared {maps.stc_rdm_metric} distances in patches of "
            f"{100 * maps.spatial_radius:g} cm radius with the features' cosine "
            f"distances ({maps.rsa_metric})."
        )
    if group.clusters:
        test = next(iter(group.clusters.values()))
        scope = (
            "over space and time" if test.joint else "over space, in each window alone"
        )
        text += (
            f" Clusters were formed at p = {test.threshold_p:g} and tested {scope}, "
            f"with {test.n_permutations} sign flips at p < {test.alpha:g}."
        )
    return text


def software(result: DecodingResult) -> str:
    """Name the versions that computed a result, and the method's source."""
    versions = ", ".join(f"{n} {v}" for n, v in result.settings["versions"].items())
    return (
        "The method follows Ghazaryan et al. (2023), Communications Biology, "
        f"doi:10.1038/s42003-023-05611-6. Software: {versions}."
    )
