"""How often each test is significant on simulated studies with nothing to find.

Most have Vectorview participants whose responses are the same for all concepts.
Rates should be near, and for corrected tests at most, 5%.
"""

import argparse
from collections import defaultdict

import mne
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import mne_cumulative as mc

LEVEL = 0.05


def one_study(seed):
    mne.set_log_level("WARNING")
    size = dict(n_concepts=20, n_repeats=2, tmin=0, tmax=0.2)
    study = mc.simulate_study(3, scenario="none", rng=seed, **size)
    features = {name: study.features[name] for name in ("V1", "semantic")}
    options = dict(concepts="concept", picks="grad", n_permutations=199, rng=seed)
    participants = [study.epochs(name) for name in study.participants]
    kinds = ("sliding", "cumulative", "average")
    group = mc.run_study(participants, features, windows=kinds, **options)
    result = group.grand_average["semantic"]
    estimator = mc.ZeroShotRegressor(alpha_per_target=True)
    narrow = mc.FeatureSpace(features["semantic"].vectors[:, :20], study.concepts)
    per_target = mc.decode(participants[0], narrow, estimator=estimator, **options)
    windows, contrasts = group.test("semantic")
    tests = {f"{kind} against chance": result[kind] for kind in result}
    tests |= {
        f"cumulative against {kind}": test for kind, test in result.contrasts.items()
    }
    tests["the same against sliding, per-target alpha"] = per_target.contrasts[
        "sliding"
    ]
    tests["group, cumulative against chance"] = windows["cumulative"]
    tests["group, cumulative against sliding"] = contrasts["sliding"]
    rates = {}
    for name, test in tests.items():
        is_contrast = isinstance(test, mc.Contrast)
        observed, tail = (test.t, 0) if is_contrast else (test.mean, -1)
        # A contrast's first window compares a model with itself.
        rates[name] = [np.mean(test.pvalues[int(is_contrast) :] <= LEVEL)] + [
            (mc.correct_pvalues(observed, test.null, tail, method) <= LEVEL).any()
            for method in ("fdr", "max", "cluster")
        ]
    rates["headline plateau"] = [np.isfinite(result.plateau().time)]
    rates["generalization onset"] = [np.isfinite(result.generalization_onset())]
    return rates | plateau_tests(group, "noise")


def plateau_tests(group, name):
    anova = group.plateau_model(significant_only=False).anova
    rates = {f"{name}, Table 1, {term}": [p < LEVEL] for term, p in anova["p"].items()}
    fitted = group.compare_plateaus(significant_only=False)
    return rates | {f"{name}, compare_plateaus": [fitted.anova["p"].iloc[0] < LEVEL]}


def equal_plateaus(seed):
    """Test six like participants, in whom two spaces have the same signal."""
    mne.set_log_level("WARNING")
    rng, (n_concepts, n_channels, n_bins) = np.random.default_rng(seed), (30, 40, 15)
    labels, vectors = np.arange(n_concepts), rng.standard_normal((n_concepts, 5))
    both = dict(a=vectors, b=rng.permutation(vectors))
    spaces = {name: mc.FeatureSpace(each, labels) for name, each in both.items()}
    envelope = 0.15 * np.exp(-(((np.arange(n_bins) - 6) / 3) ** 2))
    info, results = mne.create_info(n_channels, 50, "eeg"), {}
    for participant in range(6):
        patterns = rng.standard_normal((10, n_channels, n_bins)) * envelope
        data = np.tensordot(np.hstack(list(both.values())), patterns, 1)
        epochs = mne.EpochsArray(data + rng.standard_normal(data.shape), info)
        results[participant] = mc.decode(
            epochs, spaces, concepts=labels, windows="cumulative", n_permutations=0
        )
    return plateau_tests(mc.combine_results(results), "equal signals")


def mixed_model(seed):
    """Test a table drawn from the mixed model itself, with no fixed effects."""
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product(
        [range(4), range(3), range(20)], names=["participant", "model", "concept"]
    )
    table = index.to_frame(index=False)
    table["plateau"] = rng.normal(0.4, 0.05, 20)[table["concept"]] + rng.normal(
        0, 0.1, len(table)
    )
    fitted = mc.fit_plateau_model(table.sample(frac=0.9, random_state=seed))
    rates = {
        f"mixed model, F for {term}": [p < LEVEL]
        for term, p in fitted.anova["p"].items()
    }
    rates["mixed model, any Tukey contrast"] = [(fitted.contrasts["p"] < LEVEL).any()]
    rates["mixed model, plateau after onset"] = [
        fitted.test_onsets({0: 0.4})["p"].iloc[0] < LEVEL
    ]
    return rates


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--n-jobs", type=int, default=-1)
    args = parser.parse_args()
    jobs = (
        delayed(f)(seed)
        for f in (one_study, equal_plateaus, mixed_model)
        for seed in range(args.studies)
    )
    rates = defaultdict(list)
    for outcome in Parallel(args.n_jobs)(jobs):
        for name, values in outcome.items():
            rates[name].append(values)
    print(f"{'':<46} window   fdr   max cluster")
    for name, values in rates.items():
        print(f"{name:<46}", *(f"{rate:6.1%}" for rate in np.mean(values, axis=0)))
