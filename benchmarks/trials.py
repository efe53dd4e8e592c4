"""Decoding single trials, on simulated data unless said otherwise.

curves   600 trials, 204 channels, 50 bins and five folds, against MNE
tests    the same with 1000 permutations
matrix   the generalization matrix, against MNE's GeneralizingEstimator
memory   the peak memory for 3000 trials (takes about three minutes)
errors   how often each test is significant with nothing to find
real     association strength and category in real EEG

The speed jobs use one core. MNE's side is timed on one fold, for curves on every
seventh window, and scaled up; with permutations it is that time 1001 times.
"""

import argparse
import os
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from _timing import isolated, row, timed
from joblib import Parallel, delayed
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import mne_cumulative as mc

LEVEL = 0.05
ALPHAS = mc.ZeroShotRegressor().alpha_grid()
PIPELINE = make_pipeline(StandardScaler(), RidgeClassifierCV(ALPHAS))
DATA = Path(os.environ.get("MNE_CUMULATIVE_DATA", "../shared/data"))


def large(n_trials=600, n_bins=50):
    """Return Epochs with a weak effect of two classes, and the classes."""
    mne.set_log_level("ERROR")
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(n_trials) % 2)
    X = rng.standard_normal((n_trials, 204, n_bins))
    X[y == 1] += 0.03 * rng.standard_normal(X.shape[1:])
    return mne.EpochsArray(X, mne.create_info(204, 50, "eeg")), y


def one_fold(y):
    return [next(StratifiedKFold(5).split(y, y))]


def mne_curves(X, y):
    sample, how = np.arange(3, 50, 7), dict(y=y, cv=one_fold(y))
    sliding = SlidingEstimator(PIPELINE, scoring="roc_auc", verbose=False)
    seconds = timed(lambda: cross_val_multiscore(sliding, X[..., sample], **how))[0]
    for k in sample:  # what MNE's cross-validation does for a cumulative window
        window = X[..., : k + 1].reshape(len(X), -1)
        seconds += timed(
            lambda X=window: cross_val_score(PIPELINE, X, scoring="roc_auc", **how)
        )[0]
    return 5 * seconds * 50 / len(sample)


def ours(epochs, y, **options):
    options = dict(n_permutations=0, n_jobs=1, rng=0) | options
    return timed(lambda: mc.decode_trials(epochs, y, **options))[0]


def curves():
    epochs, y = large()
    row("Both curves", ours(epochs, y), mne_curves(epochs.get_data(), y))


def tests():
    epochs, y = large()
    peer = 1001 * mne_curves(epochs.get_data(), y)
    row("Both curves, 1000 permutations", ours(epochs, y, n_permutations=1000), peer)


def matrix():
    epochs, y = large()
    X, (split,) = epochs.get_data(), one_fold(y)
    peer = GeneralizingEstimator(PIPELINE, scoring="roc_auc", verbose=False)
    seconds = timed(lambda: cross_val_multiscore(peer, X, y, cv=[split]))[0]
    row("Generalization matrix", ours(epochs, y, windows="generalizing"), 5 * seconds)


def _many_trials():
    # The peak comes with the largest windows, once there are enough of them to fill
    # the information test's buffer. More folds would only repeat it.
    epochs, y = large(3000)
    options = dict(windows="cumulative", window_width=0.72, n_permutations=20)
    cv = list(StratifiedKFold(5).split(y, y))[:2]
    return ours(epochs, y, cv=cv, n_jobs=2, **options)


def memory():
    seconds, peak = isolated(_many_trials)
    row("3000 trials, the last 15 windows, two threads", seconds, peak_gb=peak)


CASES = {
    "two classes": {},
    "classes of 85% and 15%": {},
    "classes of 85% and 15%, balanced accuracy": dict(scoring="balanced_accuracy"),
    "three classes of 60%, 25% and 15%": dict(scoring="balanced_accuracy"),
    "a skewed number, heavy tails": {},
    "pseudo-trials, classes of 85% and 15%": dict(pseudo_trials=3, cv=3),
    "drift, 20 blocks as groups": dict(groups="block"),
    "drift, 10 blocks as groups": dict(groups="block"),
    "drift, 20 blocks not given": {},
    "drift, runs with unlike shares of the classes as groups": dict(groups="block"),
    "a confound, removed": dict(confounds="cause"),
    "a number and a confound, removed": dict(confounds="cause"),
    "drift, 20 blocks as groups and a confound, removed": dict(
        groups="block", confounds="cause"
    ),
}


def null_study(case, seed, n=120):
    """Return Epochs in which the stimulus says nothing about the column "y"."""
    rng = np.random.default_rng(seed)
    n_blocks = 10 if "10 blocks" in case or "runs" in case else 20
    block = np.arange(n) * n_blocks // n
    shares = [0.6, 0.85] if "three" in case else [0.85] if "85%" in case else [0.5]
    y = rng.permutation(np.digitize(np.arange(n) / n, shares))
    if "number" in case:
        y = rng.exponential(size=n)
    elif "blocks" in case:
        y = rng.permutation(np.arange(n_blocks) % 2)[block]
    elif "runs" in case:
        y = rng.permuted(np.arange(12) < rng.integers(2, 11, (10, 1)), axis=1).ravel()
    shape = (n, 8, 3)
    X = rng.standard_t(2.5, shape) if "heavy" in case else rng.standard_normal(shape)
    cause = y / y.std() + rng.standard_normal(n)
    if "drift" in case:
        X += 0.4 * rng.standard_normal((n, 8, 1)).cumsum(axis=0)
    if "confound" in case:
        X += cause[:, None, None] * rng.standard_normal(shape[1:])
    metadata = pd.DataFrame(dict(y=y, block=block, cause=cause))
    return mne.EpochsArray(X, mne.create_info(8, 50, "eeg"), metadata=metadata)


def false_positives(seed):
    mne.set_log_level("ERROR")
    rows = {}
    for case, options in CASES.items():
        epochs = null_study(case, seed)
        result = mc.decode_trials(
            epochs, "y", windows="cumulative", n_permutations=99, rng=seed, **options
        )
        curve = result["cumulative"]
        rows[case] = {
            "refit": np.mean(curve.pvalues <= LEVEL) if len(curve.null) else np.nan,
            "information": np.mean(curve.information.pvalues <= LEVEL),
            "order check": "trial order" in result.failed_checks,
            "score - chance": curve.mean.mean() - result.baseline.mean(),
        }
    return pd.DataFrame(rows).T


def errors():
    tables = Parallel(args.n_jobs)(map(delayed(false_positives), range(args.studies)))
    table = 100 * sum(each.astype(float) for each in tables) / args.studies
    print(table.round(1).to_string(), flush=True)


def real():
    mne.set_log_level("ERROR")
    epochs = mne.read_epochs(DATA / "word_priming_eeg" / "subject04-epo.fif")
    print(pd.Series(mc.decode_trials(epochs, "FAS", rng=0).summary()).to_string())

    words = pd.read_csv(DATA / "noun_eeg" / "words.csv")
    trials, rows = dict(np.load(DATA / "noun_eeg" / "trials.npz")), []
    for own in trials["participant"] == np.unique(trials["participant"])[:, None]:
        epochs = mne.EpochsArray(
            1e-6 * trials["microvolts"][own, None].astype(float),
            mne.create_info(1, 50, "eeg"),
            tmin=-0.08,
            metadata=words.iloc[trials["word"][own]].reset_index(drop=True),
        )
        result = mc.decode_trials(
            epochs,
            "category",
            groups="word",
            scoring="roc_auc",
            windows="cumulative",
            refit=False,
            rng=0,
        )
        curve = result["cumulative"]
        rows.append(
            dict(auc=curve.mean[-1], z=curve.information.z[-1])
            | dict(significant=curve.pvalues[-1] < LEVEL)
            | {f"fails {name}": name in result.failed_checks for name in result.checks}
        )
    print("Category with words held out, in the last window, over participants")
    print(pd.DataFrame(rows).astype(float).agg(["mean", "sem"]).round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = {job.__name__: job for job in (curves, tests, matrix, memory, errors, real)}
    parser.add_argument("--job", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--n-jobs", type=int, default=-1)
    args = parser.parse_args()
    with threadpool_limits(1):
        for job in args.job:
            jobs[job]()
