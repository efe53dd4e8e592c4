"""The information test, the checks and the plateau, on small simulated studies.

errors   how often each test is significant with nothing to find
power    both tests against the strength of the signal, and the figure of it
size     the power of the information test for numbers of concepts and trials
cover    how often the plateau's interval and the gain's band hold the truth
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import mne_cumulative as mc
from mne_cumulative.stats import curve_plateau

LEVEL = 0.05


def simulate(
    seed, signal=0.0, n=40, repeats=4, envelope=(1, 1, 1), case="", channels=8
):
    """Return Epochs and features. ``signal`` is its SD in a trial, over the noise's."""
    mne.set_log_level("ERROR")
    rng, category = np.random.default_rng(seed), np.arange(n) // 8
    draw = rng.standard_normal
    if "heavy" in case:

        def draw(shape):
            return rng.standard_t(2.5, shape)

    factors, length = draw((n, 4)), draw((n, 1))
    vectors = factors @ rng.standard_normal((4, 20)) / 2 + draw((n, 20))
    counts = rng.integers(1, 3 * repeats, n) if "unequal" in case else repeats
    shown = np.repeat(np.arange(n), counts)
    shown = shown if "blocked" in case else rng.permutation(shown)
    envelope = np.r_[0, 0, envelope]  # two bins come before the stimulus
    shape = (channels, len(envelope))

    def response(values):
        patterns = rng.standard_normal((values.shape[1], *shape)) * envelope
        return np.tensordot(values[shown], patterns, 1) / values.shape[1] ** 0.5

    data = signal * response(factors) + draw((len(shown), *shape))
    for word, cause in dict(
        categor=np.eye(n // 8 + 1)[category], confound=length
    ).items():
        if word in case:
            data += 2 * response(cause)
            vectors += cause @ rng.standard_normal((cause.shape[1], 20))
    if "blocked" in case:
        data += 0.3 * rng.standard_normal((len(shown), channels, 1)).cumsum(axis=0)
        vectors += rng.standard_normal((n // 8 + 1, 20))[category]
    metadata = pd.DataFrame(dict(concept=shown, length=length[shown, 0]))
    info = mne.create_info(channels, 50, "eeg")
    epochs = mne.EpochsArray(data, info, tmin=-0.04, metadata=metadata)
    return epochs, mc.FeatureSpace(vectors, np.arange(n), categories=category)


def decode(inputs, seed, **options):
    defaults = dict(windows="cumulative", n_permutations=199, refit=False, cv=2)
    return mc.decode(
        *inputs, concepts="concept", rng=seed, n_jobs=1, **defaults | options
    )


CASES = {
    "Gaussian noise": {},
    "heavy tails": {},
    "unequal trials": {},
    "denoising": dict(denoise=True),
    "category information, permuted within categories": dict(
        permute="within-categories"
    ),
    "a test set": dict(test_set=np.arange(15), cv=None),
    "leaving one group out": dict(cv="leave-one-category-out"),
    "a confound, removed": dict(confounds="length"),
    "a confound, removed, heavy tails, unequal trials": dict(confounds="length"),
    "a confound, removed, and categories": dict(
        confounds="length", permute="within-categories"
    ),
    "a confound, not removed": {},
    "blocked, with drift": {},
}


def errors(seed):
    rows = {}
    for case, options in CASES.items():
        if case.startswith("a confound, removed") and "categor" not in case:
            options = options | dict(refit=True, cv=5)
        result = decode(simulate(seed, case=case), seed, **options)
        curve = result["cumulative"]
        rows[case] = dict(
            window=np.mean(curve.information.pvalues <= LEVEL),
            corrected=(curve.information.pvalues_corrected < LEVEL).any(),
            refit=np.mean(curve.pvalues <= LEVEL) if len(curve.null) else np.nan,
            plateau=np.isfinite(result.plateau().time),
            **{name: name in result.failed_checks for name in result.checks},
            gain=curve.gain.mean() / 100,
        )
    return pd.DataFrame(rows).T


def power(seed):
    rows = {}
    for signal in (0, 0.06, 0.09, 0.12, 0.15, 0.2):
        inputs = simulate(seed, signal, envelope=[1], channels=24)
        curve = decode(inputs, seed, refit=True, cv=None)["cumulative"]
        rows[signal] = {
            "information test": curve.information.pvalues[0] <= LEVEL,
            "refit test": curve.pvalues[0] <= LEVEL,
        }
    return pd.DataFrame(rows).T


def size(seed):
    def found(n, repeats):
        inputs = simulate(seed, 0.05, n, repeats, envelope=[1], channels=32)
        return decode(inputs, seed, n_permutations=99)["cumulative"].pvalues[0] <= LEVEL

    return pd.DataFrame(
        {f"{r} trials": {n: found(n, r) for n in (30, 60, 120)} for r in (2, 6, 18)}
    )


def cover(n_studies, run):
    """Compare each study with the mean curve of all of them."""
    envelope = np.exp(-(((np.arange(20) - 6) / 3) ** 2))
    rows = {}
    for signal in (0.12, 0.2, 0.4):
        results = run(
            delayed(decode)(simulate(seed, signal, envelope=envelope), seed, cv=10)
            for seed in range(n_studies)
        )
        gains = np.array([r["cumulative"].gain.mean(axis=0) for r in results])
        errors = np.array([r["cumulative"].gain_sem for r in results])
        truth = curve_plateau(gains.mean(axis=0), results[0].times)
        found = [p for p in (r.plateau() for r in results) if p.reason is None]
        rows[signal] = {
            "best gain": gains.mean(axis=0).max(),
            "has a plateau": 100 * len(found) / n_studies,
            "interval holds": 100 * np.mean([p.low <= truth <= p.high for p in found]),
            "width (ms)": 1000 * np.median([p.high - p.low for p in found]),
            "band holds": 100
            * np.mean((abs(gains - gains.mean(axis=0)) <= errors)[:, 4:]),
        }
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = dict(errors=errors, power=power, size=size, cover=cover)
    parser.add_argument("--job", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--n-jobs", type=int, default=-1)
    args = parser.parse_args()
    run = Parallel(args.n_jobs)
    for job in args.job:
        if job == "cover":
            table = cover(args.studies, run)
        else:
            tables = run(delayed(jobs[job])(seed) for seed in range(args.studies))
            table = 100 * sum(each.astype(float) for each in tables) / args.studies
        print(table.round(1).to_string(), flush=True)
        if job == "power":
            ax = table.plot(
                marker="o", figsize=(5, 3.4), ylim=(0, 100), xticks=table.index
            )
            ax.set(
                xlabel="Signal in one trial (noise SDs)",
                ylabel="Studies with p < 0.05 (%)",
            )
            ax.axhline(100 * LEVEL, color="0.5", ls="--", lw=1)
            plt.savefig(
                Path(__file__).parents[1] / "doc/_static/power.png", bbox_inches="tight"
            )
