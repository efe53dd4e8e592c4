"""False positives of the population's tests, and coverage of its intervals.

All studies are simulated, and small: 24 concepts, 4 channels and 199 permutations.
Tests should reject in at most 5% of studies, and checks fail in 1%. Intervals should
miss the truth in at most 5%.
"""

import argparse
from collections import defaultdict
from contextlib import suppress

import mne
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import mne_cumulative as mc
from mne_cumulative.study import NoSuchResult

LEVEL = 0.05
N_CONCEPTS, N_CHANNELS, N_PARTICIPANTS = 24, 4, 8
LABELS = np.arange(N_CONCEPTS)
INFO = mne.create_info(N_CHANNELS, 50, "eeg")
POOL, STUDIES_A_POOL = 80, 30


def response(rng, vectors, n_bins, peak, width=1.5):
    """Return a burst of activity that carries ``vectors``, after two empty bins."""
    envelope = np.exp(-(((np.arange(-2, n_bins) - peak) / width) ** 2))
    envelope[:2] = 0
    patterns = rng.standard_normal((vectors.shape[1], N_CHANNELS, n_bins + 2))
    return np.tensordot(vectors, patterns * envelope, 1) / np.sqrt(vectors.shape[1])


def decode(rng, signal, spaces, seed, **options):
    """Add noise, present the concepts in random order, and decode."""
    order = rng.permutation(N_CONCEPTS)
    data = (signal + rng.standard_normal(signal.shape))[order]
    epochs = mne.EpochsArray(data, INFO, tmin=-0.04)
    options |= dict(cv=4, refit=False, n_permutations=199, rng=seed, n_jobs=1)
    return mc.decode(epochs, spaces, concepts=order, **options)


def one_study(scenario, seed):
    """Draw new concepts and participants; return each claim's error."""
    mne.set_log_level("ERROR")
    rng = np.random.default_rng([seed, list(SCENARIOS).index(scenario)])
    a, b, other = rng.standard_normal((3, N_CONCEPTS, 3))
    options, shared = {}, np.zeros((N_CONCEPTS, N_CHANNELS, 8))
    if scenario in ("shared activity", "equal spaces"):
        shared = 1.5 * response(rng, other, 6, 3)
    if scenario == "confound":
        a = a + other
        shared = 1.5 * response(rng, other, 6, 3)
        options["confounds"] = mc.FeatureSpace(other, LABELS)
    spaces = {"a": mc.FeatureSpace(a, LABELS), "b": mc.FeatureSpace(b, LABELS)}
    if scenario not in ("shared activity", "equal spaces"):
        del spaces["b"]
    results = []
    for index in range(N_PARTICIPANTS):
        signal = shared
        if scenario == "equal spaces":
            signal = shared + 2 * response(rng, np.hstack([a, b]), 6, 3)
        elif (
            scenario == "one responder"
            and index == 0
            or scenario == "half respond"
            and rng.random() < 0.5
        ):
            signal = 4 * response(rng, a, 6, 3)
        results.append(decode(rng, signal, spaces, seed, **options))
    group, errors = mc.combine_results(results), {}
    for (model, check), failed in group.checks()["failed"].items():
        if model == "a":
            errors[f"check fails: {check}"] = failed
    if scenario in ("noise", "shared activity", "confound", "one responder"):
        for correction in ("max", "fdr", "cluster"):
            table = group.population_test(correction).query("model == 'a'")
            for kind, curve in table.groupby("window"):
                found = curve["p_corrected"].min() < LEVEL
                errors[f"population test, {kind}, {correction}"] = found
        errors["population test, a window"] = (table["p"] < LEVEL).mean()
        errors["(participants alone, a window)"] = (
            table["p_participants"] < LEVEL
        ).mean()
        errors["(mean gain)"] = group.test("a")[0]["cumulative"].gain.mean() / 100
    if (truth := SCENARIOS[scenario]) is not None:
        low, high = group.prevalence().loc["a", ["low", "high"]]
        errors["prevalence missed"] = not low <= truth <= high
    if "b" in spaces:
        errors["gains differ"] = False
        with suppress(NoSuchResult):
            errors["gains differ"] = group.compare_gains()["p"].item() < LEVEL
    return [(scenario, errors)]


def one_pool(strength, seed):
    """Fix the concepts, take a pool for the population, and draw studies from it."""
    mne.set_log_level("ERROR")
    rng = np.random.default_rng([seed, 100])
    a, b = rng.standard_normal((2, N_CONCEPTS, 3))
    spaces = {"a": mc.FeatureSpace(a, LABELS), "b": mc.FeatureSpace(b, LABELS)}
    pool = []
    for _ in range(POOL):
        delay, size = rng.normal(0, 1.5), strength * rng.lognormal(0, 0.3)
        signal = response(rng, a, 20, 6 + delay, 3) + response(rng, b, 20, 8 + delay, 3)
        pool.append(decode(rng, size * signal, spaces, seed))
    truth, outcomes = mc.combine_results(pool).latencies()["time"], []
    for n in [6, 16] * STUDIES_A_POOL:
        group = mc.combine_results([pool[i] for i in rng.integers(POOL, size=n)])
        errors = {}
        for (model, name), row in group.latencies().dropna().iterrows():
            if model == "a" and np.isfinite(true := truth[model, name]):
                errors[f"{name} missed"] = not row["low"] <= true <= row["high"]
        with suppress(NoSuchResult):
            for row in group.latency_differences().itertuples():
                true = round(truth["a", row.latency] - truth["b", row.latency], 12)
                if np.isfinite(true):
                    missed = not row.low <= true <= row.high
                    errors[f"{row.latency} difference missed"] = missed
        outcomes.append((f"signal {strength}, {n} participants", errors))
    return outcomes


# Each one's true prevalence, where it has one
SCENARIOS = {
    "noise": 0,
    "shared activity": 0,  # which is unrelated to the features
    "confound": 0,  # the features' only link with the brain
    "one responder": None,
    "half respond": 0.5,
    "equal spaces": None,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--only", nargs="+", choices=[*SCENARIOS, "latencies"])
    parser.add_argument("--n-jobs", type=int, default=-1)
    args = parser.parse_args()
    chosen = args.only or [*SCENARIOS, "latencies"]
    jobs = [
        delayed(one_study)(scenario, seed)
        for scenario in SCENARIOS.keys() & chosen
        for seed in range(args.studies)
    ]
    if "latencies" in chosen:
        seeds = range(-(-args.studies // STUDIES_A_POOL))
        jobs += [delayed(one_pool)(size, seed) for size in (1.2, 2.5) for seed in seeds]
    found = defaultdict(list)
    for outcomes in Parallel(args.n_jobs)(jobs):
        for scenario, errors in outcomes:
            for claim, error in errors.items():
                found[scenario, claim].append(error)
    table = {key: (100 * np.mean(each), len(each)) for key, each in found.items()}
    table = pd.DataFrame(table, ["percent", "studies"]).T.sort_index()
    print(table.astype({"studies": int}).to_string(float_format="{:.1f}".format))
