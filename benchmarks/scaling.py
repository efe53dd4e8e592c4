"""Every analysis and command with its defaults, on the shapes that users bring.

Each row has the seconds, the longest time without output, the longest time that
Ctrl-C would have waited, and the first forecast of the remaining time over the truth.
Each size runs in a process of its own. ``features.py`` times the feature extractors.
"""

import argparse
import re
import tempfile
from functools import cache, partial
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
from _data import simulate
from _timing import isolated
from _watch import watch
from mne.decoding import SlidingEstimator, cross_val_multiscore
from sklearn.model_selection import GroupKFold
from sklearn.neighbors import radius_neighbors_graph

import mne_cumulative as mc
from mne_cumulative.cli import main

matplotlib.use("Agg")

SIZES = {  # concepts, channels, bins, trials a concept
    "tiny": (24, 3, 4, 2),
    "paper": (60, 204, 50, 10),
    "one-channel": (100, 1, 30, 4),
    "one-bin": (30, 306, 1, 20),
    "200-bins": (60, 64, 200, 4),
    "150": (150, 64, 30, 2),
    "151": (151, 64, 30, 2),
    "1854": (1854, 63, 25, 1),
}
N_FEATURES, N_PARTICIPANTS = 300, 19
SCORES = "cosine", "correlation", "rank", "top-5", "2-vs-2"


def jobs(size, folder):
    """Return each job's function by name, and what must be made before it is timed."""
    *shape, n_repeats = size
    X, vectors = simulate(*shape, N_FEATURES)
    rng, names = np.random.default_rng(0), np.array([f"c{k}" for k in range(len(X))])
    order = rng.permutation(len(X) * n_repeats) % len(X)
    labels, trials = names[order], X[order] + rng.normal(size=X[order].shape)
    info = mne.create_info(X.shape[1], 50, "eeg")
    epochs = mne.EpochsArray(trials, info, metadata=pd.DataFrame({"item": labels}))
    features, item = mc.FeatureSpace(vectors, names), dict(concepts="item")
    epochs.save(fif := folder / "a-epo.fif")
    pd.DataFrame(vectors, names).add_prefix("f").to_csv(csv := folder / "f.csv")
    grid = rng.random((X.shape[1], 3)) * 0.012 * X.shape[1] ** (1 / 3)
    src = mne.setup_volume_source_space(pos=dict(rr=grid, nn=np.ones_like(grid)))
    stcs = [mne.VolSourceEstimate(x, [np.arange(len(grid))], 0, 0.02) for x in X]

    cells = pd.MultiIndex.from_product([range(N_PARTICIPANTS), range(5), names])
    plateaus = cells.to_frame(False, ["participant", "model", "concept"])
    plateaus["plateau"] = rng.random(len(cells))

    decode = partial(mc.decode, epochs, features, rng=0, **item)
    result = cache(decode)
    group = cache(lambda: mc.combine_results([result()] * N_PARTICIPANTS))
    rdms = cache(partial(mc.sensor_rdms, epochs, **item))
    maps = cache(partial(mc.searchlight_rsa, stcs, features, src, concepts=names))
    clusters = partial(
        mc.rsa_cluster_test, adjacency=radius_neighbors_graph(grid, 0.02)
    )
    score = partial(cross_val_multiscore, y=labels, groups=labels, cv=GroupKFold(5))
    base = mc.ZeroShotRegressor(features)
    cumulative = mc.CumulativeSlidingEstimator(base)

    def command(name, *inputs):
        options = "--concepts", "item", "--out", folder / name
        assert not main([name, *map(str, (*inputs, *options))])

    return {
        "read_features": lambda: mc.read_features(csv),
        "FeatureSpace.rdm": features.rdm,
        "plot_similarity": lambda: mc.plot_similarity(features).canvas.draw(),
        "average_concepts": lambda: mc.average_concepts(epochs, **item),
        "bin_epochs": lambda: mc.bin_epochs(epochs),
        "decode": result,
        **{f"decode, {name}": partial(decode, scoring=name) for name in SCORES},
        "decode, generalizing": partial(decode, windows="generalizing"),
        "decode, denoise": partial(decode, denoise=True),
        "summary": (result, lambda r: r.summary()),
        "plateau": (result, lambda r: (r.plateau(), r.plateau_table())),
        "cluster correction": (
            result,
            lambda r: r.with_correction("cluster").summary(),
        ),
        "to_data_frame": (result, lambda r: r.to_data_frame()),
        "save": (result, lambda r: r.save(folder / "r.h5")),
        "read_decoding": lambda: mc.read_decoding(folder / "r.h5"),
        "plot": (result, lambda r: r.plot().canvas.draw()),
        "make_report": (result, mc.make_report),
        "group: population_test": (group, lambda g: g.population_test()),
        "group: latencies": (group, lambda g: (g.latencies(), g.prevalence())),
        "group: make_report": (group, mc.make_report),
        "fit_plateau_model": lambda: mc.fit_plateau_model(plateaus),
        "compute_patterns": lambda: mc.compute_patterns(epochs, features, **item),
        "find_arrivals": lambda: mc.find_arrivals(epochs, features, **item),
        "decode_trials": lambda: mc.decode_trials(epochs, order % 2, rng=0),
        "cross_val_multiscore, array": lambda: score(cumulative, trials),
        "cross_val_multiscore, Epochs": lambda: score(cumulative, epochs),
        "cross_val_multiscore, sliding": lambda: score(SlidingEstimator(base), trials),
        "sensor_rdms": rdms,
        "SensorRDMs.rsa": (rdms, lambda r: r.rsa(features)),
        "sensor_rsa_test": (rdms, lambda r: mc.sensor_rsa_test([r] * 5, features)),
        "searchlight_rsa": maps,
        "rsa_cluster_test": (maps, lambda m: clusters([m] * N_PARTICIPANTS)),
        "command: decode": partial(command, "decode", fif, csv),
        "command: study": partial(command, "study", fif, "--features", csv),
    }


def measure(name, wanted):
    for each in mc.__all__:
        getattr(mc, each)  # imports are not timed
    with tempfile.TemporaryDirectory() as folder:
        for job, function in jobs(SIZES[name], Path(folder)).items():
            if not re.search(wanted, job):
                continue
            try:
                if isinstance(function, tuple):
                    function = partial(function[1], function[0]())
                figures = "".join(f"{value:9.1f}" for value in watch(function))
            except (ValueError, MemoryError) as error:
                figures = f"  refused: {error}"[:120]
            plt.close("all")
            print(f"{name:<12}{job:<32}{figures.replace('nan', '   ')}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--job", default="", help="a regular expression")
    args = parser.parse_args()
    print(f"{'seconds':>53}{'silent':>9}{'deaf':>9}{'forecast':>9}")
    for name in args.size:
        print(f"{name:<12}peak of {isolated(measure, name, args.job)[1]:.1f} GB")
