"""Decoding and RSA recover what the simulator planted."""

import numpy as np
import pytest

from mne_cumulative import find_arrivals
from mne_cumulative.decoding import decode
from mne_cumulative.rsa import concept_source_estimates, searchlight_rsa
from mne_cumulative.simulation import simulate_study
from mne_cumulative.simulation.stages import SCENARIOS
from mne_cumulative.stats import find_plateau

QUICK = dict(cv=6, n_permutations=0, rng=0, n_jobs=1)


def simulate(scenario="accumulation", **kwargs):
    return simulate_study(scenario=scenario, **dict(sfreq=50, tmin=0, rng=0) | kwargs)


def gain(result, kind, time):
    window = np.abs(result.times - time).argmin()
    return result.baseline.mean() - result[kind].mean[window]


def test_truth_table():
    truth = simulate().truth
    assert (truth.diff().iloc[1:] > 0).all(axis=None)
    held = simulate("maintenance").truth
    assert held["onset"].equals(truth["onset"])
    assert held["complete"].max() < 0.2 < truth["complete"].min()
    assert simulate("none").truth.isna().all(axis=None)
    assert simulate(snr=0).truth.isna().all(axis=None)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_arrivals_tell_the_scenarios_apart(scenario):
    study = simulate(scenario, n_participants=2, n_repeats=2, snr=3, tmax=0.6)
    group = [study.epochs(name) for name in study.participants]
    arrivals = find_arrivals(group, study.features["IT"], picks="mag", rng=0)
    assert arrivals.accumulates == scenario.endswith("accumulation")
    assert (arrivals.n_dimensions == 0) == (scenario == "none")
    if scenario == "accumulation":
        assert abs(arrivals.onsets[-1] - study.truth.loc["IT", "complete"]) < 0.05


def test_plateaus_follow_the_planted_order():
    plateaus = []
    for seed in range(3):
        study = simulate(tmax=0.7, rng=seed)
        results = decode(study.epochs(), study.features, windows="cumulative", **QUICK)
        curves = np.array([result["cumulative"].mean for result in results.values()])
        plateaus.append(find_plateau(curves, results["V1"].times))
    v1, v2, v4, it, semantic = means = np.mean(plateaus, axis=0)
    assert v1 < v2 < v4 < min(it, semantic)
    delay = means - study.truth["complete"]
    assert delay.between(-0.02, 0.1).all()


@pytest.mark.parametrize("scenario", ["accumulation", "maintenance"])
def test_running_mean_explains_only_maintenance(scenario):
    study = simulate(scenario)
    kinds = ("sliding", "cumulative", "average")
    results = decode(study.epochs(), study.features, windows=kinds, **QUICK).values()
    sliding, cumulative, average = (
        np.mean([gain(result, kind, 0.5) for result in results]) for kind in kinds
    )
    assert cumulative > sliding > 0
    if scenario == "accumulation":
        assert average < 0.7 * cumulative
    else:
        assert average > 0.9 * cumulative
    for time in (0.04, 0.96):
        assert np.mean([gain(result, "sliding", time) for result in results]) < 0.05


def test_patterns_generalize_late_and_not_early():
    study = simulate(sfreq=100, tmax=0.6, snr=2)
    result = decode(
        study.epochs(), study.features["V2"], windows="generalizing", **QUICK
    )
    gains = result.baseline.mean() - result["generalizing"].mean
    same, following = gains.diagonal()[:-1], gains.diagonal(1)
    times = result.times[:-1]
    early, late = (times > 0.1) & (times < 0.21), times > 0.27
    assert following[early].mean() < 0 < same[early].mean()
    assert following[late].mean() > 0.5 * same[late].mean()


def test_none_holds_no_information():
    study = simulate("none", tmax=0.6)
    epochs = study.epochs()
    results = decode(
        epochs, study.features, windows="sliding", **QUICK | dict(n_permutations=99)
    )
    pvalues = np.array([result["sliding"].pvalues for result in results.values()])
    assert np.mean(pvalues <= 0.05) < 0.12
    assert 0.4 < pvalues.mean() < 0.6
    # There is still a response, the same for all concepts.
    evoked = epochs.average("grad").data
    assert evoked[:, 5:10].std() > 3 * evoked[:, :2].std()


def test_participants_differ_around_a_shared_response():
    study = simulate(n_participants=6, n_concepts=20, sfreq=200, tmax=0.3, snr=0)
    evokeds = [study.epochs(name).average("grad") for name in study.participants]
    power = np.array([evoked.data.std(axis=0) for evoked in evokeds])
    assert np.ptp(power.argmax(axis=1)) >= 2
    assert power.max(axis=1).max() > 1.2 * power.max(axis=1).min()
    fields = [evoked.data.ravel() for evoked in evokeds]
    assert 0.3 < np.corrcoef(fields)[np.triu_indices(6, 1)].mean() < 0.9


def test_group_rsa_peaks_in_the_planted_patches():
    study = simulate(n_participants=3, tmin=-0.2, tmax=0.42, spacing="ico3")
    group = []
    for name in study.participants:
        inverse = study.inverse_operator(name)
        stcs, concepts = concept_source_estimates(study.epochs(name), inverse)
        settings = dict(concepts=concepts, windows="cumulative", n_jobs=1)
        group.append(searchlight_rsa(stcs, study.features, study.src, **settings))
    for model, patch in study.patches.items():
        stc = sum(maps[model]["cumulative"] for maps in group) / len(group)
        assert stc.in_label(patch).data.max() == stc.data.max() > 0.2, model
