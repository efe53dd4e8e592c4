"""Seconds for each public function and command as each axis grows tenfold.

"paper" is 60 concepts x 204 channels x 50 bins x 300 features, 4 trials a concept.
Each size runs in a process of its own; the last row is its peak memory.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import matplotlib
import mne
import numpy as np
import pandas as pd
from _data import simulate
from _timing import isolated, timed
from mne.decoding import SlidingEstimator, cross_val_multiscore
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GroupKFold

import mne_cumulative as mc

matplotlib.use("Agg")

SIZES = {
    "tiny": (9, 3, 4, 5, 2),
    "paper": (60, 204, 50, 300, 4),
    "concepts": (600, 204, 50, 300, 4),
    "channels": (60, 2040, 50, 300, 4),
    "bins": (60, 204, 500, 300, 4),
    "features": (60, 204, 50, 3000, 4),
    "trials": (60, 204, 50, 300, 40),
    "one channel": (100, 1, 30, 300, 4),
    "one bin": (30, 306, 1, 300, 4),
    "150": (150, 64, 30, 300, 2),
    "151": (151, 64, 30, 300, 2),
}


def command(*arguments):
    subprocess.run(
        [sys.executable, "-m", "mne_cumulative", *map(str, arguments)],
        check=True,
        capture_output=True,
    )


def jobs(size, folder):
    """Yield each job's name and function; a job may use what earlier ones made."""
    *shape, n_repeats = size
    X, vectors = simulate(*shape)
    labels = np.tile([f"c{index}" for index in range(len(X))], n_repeats)
    info = mne.create_info(X.shape[1], 50, "eeg")
    epochs = mne.EpochsArray(
        np.tile(X, (n_repeats, 1, 1)), info, metadata=pd.DataFrame({"item": labels})
    )
    features = mc.FeatureSpace(vectors, labels[: len(X)])
    epochs.save(folder / "a-epo.fif")
    pd.DataFrame(vectors, features.concepts).add_prefix("f").to_csv(folder / "f.csv")
    decode = partial(mc.decode, epochs, features, concepts="item", rng=0)
    made = {}

    yield "read_features (CSV)", partial(mc.read_features, folder / "f.csv")
    yield "FeatureSpace.rdm", features.rdm
    yield "average_concepts", partial(mc.average_concepts, epochs, concepts="item")
    yield "bin_epochs", partial(mc.bin_epochs, epochs, bin_width=0.04)
    yield "decode, curves", partial(decode, n_permutations=0)
    yield "decode, 100 permutations", lambda: made.update(r=decode(n_permutations=100))
    yield (
        "decode, generalizing",
        partial(decode, windows="generalizing", n_permutations=0),
    )
    yield (
        "decode, rank, 3 folds",
        partial(decode, scoring="rank", cv=3, n_permutations=20),
    )
    yield "decode, defaults", decode
    yield "decode, denoising", partial(decode, denoise=True, n_permutations=0)
    yield "find_arrivals", partial(mc.find_arrivals, epochs, features, concepts="item")
    halves = np.arange(len(epochs)) % 2
    yield "decode_trials", partial(mc.decode_trials, epochs, halves, rng=0)
    result = made["r"]
    group = mc.combine_results([result] * 19)
    yield "population_test, 19", group.population_test
    yield "latencies and prevalence", lambda: (group.latencies(), group.prevalence())
    yield "result.summary", result.summary
    yield "cluster correction", lambda: result.with_correction("cluster").summary()
    yield "result.to_data_frame", result.to_data_frame
    yield (
        "save and read_decoding",
        lambda: (result.save(folder / "r.h5"), mc.read_decoding(folder / "r.h5")),
    )
    yield "result.plot", lambda: result.plot().canvas.draw()
    yield "make_report", partial(mc.make_report, result)
    yield (
        "compute_patterns",
        partial(
            mc.compute_patterns, epochs, features, concepts="item", dimensions=range(5)
        ),
    )
    table = pd.concat(
        result.plateau_table().assign(
            model=model,
            participant=participant,
            plateau=np.random.default_rng(seed).random(len(X)),
        )
        for seed, (model, participant) in enumerate(np.ndindex(5, 19))
    )
    yield "fit_plateau_model, 19 x 5", partial(mc.fit_plateau_model, table)
    score = partial(cross_val_multiscore, y=labels, groups=labels, cv=GroupKFold(3))
    base, data = mc.ZeroShotRegressor(features), epochs.get_data(copy=False)
    yield (
        "Cumulative(ZeroShot), 3 folds",
        partial(score, mc.CumulativeSlidingEstimator(base), data),
    )
    yield (
        "  the same on Epochs",
        partial(score, mc.CumulativeSlidingEstimator(base), epochs),
    )
    yield "Sliding(ZeroShot), 3 folds", partial(score, SlidingEstimator(base), data)
    stepped = mc.CumulativeSlidingEstimator(
        RidgeClassifier(), step=max(1, X.shape[2] // 5)
    )
    yield (
        "Cumulative(classifier), 5 windows",
        partial(stepped.fit, data, np.arange(len(data)) % 2),
    )
    yield (
        "sensor_rdms and rsa",
        lambda: mc.sensor_rdms(epochs, concepts="item").rsa(features),
    )
    yield "plot_similarity", lambda: mc.plot_similarity(features).canvas.draw()
    grid = (
        np.random.default_rng(0).random((X.shape[1], 3))
        * 0.004
        * X.shape[1] ** (1 / 3)
        * 3
    )
    src = mne.setup_volume_source_space(pos=dict(rr=grid, nn=np.ones_like(grid)))
    stcs = [mne.VolSourceEstimate(x, [np.arange(len(grid))], 0, 0.02) for x in X]
    yield (
        "searchlight_rsa, a source a channel",
        partial(mc.searchlight_rsa, stcs, features, src, concepts=features.concepts),
    )
    options = [
        "--concepts",
        "item",
        "--n-permutations",
        0,
        "--windows",
        "sliding",
        "cumulative",
    ]
    yield "command: --help", partial(command, "--help")
    yield (
        "command: decode, curves",
        partial(
            command,
            "decode",
            folder / "a-epo.fif",
            folder / "f.csv",
            "--out",
            folder / "d",
            *options,
        ),
    )
    yield (
        "command: study, one participant",
        partial(
            command,
            "study",
            folder / "a-epo.fif",
            "--features",
            folder / "f.csv",
            "--out",
            folder / "s",
            *options,
        ),
    )


def measure(size):
    for name in mc.__all__:
        getattr(mc, name)  # imports are timed by the commands' rows
    with tempfile.TemporaryDirectory() as folder:
        return {name: timed(job)[0] for name, job in jobs(size, Path(folder))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", nargs="+", choices=SIZES, default=list(SIZES))
    columns = {}
    for name in parser.parse_args().size:
        seconds, peak = isolated(measure, SIZES[name])
        columns[name] = seconds | {"peak GB": peak}
    print(pd.DataFrame(columns).to_string(float_format="{:.2f}".format))
