"""The paper's whole decoding analysis, on simulated Vectorview participants.

The visual spaces have CORnet-S's sizes and five pictures a concept. The time
includes simulating the trials, fitting the spaces, all tests and the tables.
"""

from functools import partial

import numpy as np
from _timing import isolated, row, timed
from decoding import N_BINS, N_CONCEPTS, best_use_of_cores, reduced_refit

import mne_cumulative as mc

N_PARTICIPANTS = 19
UNITS = {"V1": 200_704, "V2": 100_352, "V4": 50_176, "IT": 25_088}


def widen(space, n_units, rng):
    """Return five noisy pictures a concept, mixed into ``n_units`` units."""
    means = np.array([space.select([label]).vectors.mean(0) for label in space.labels])
    rows = np.repeat(means, 5, axis=0)
    rows = (rows + 0.3 * rows.std() * rng.standard_normal(rows.shape)).astype("f4")
    vectors = rows @ rng.standard_normal((rows.shape[1], n_units), "f4")
    np.maximum(vectors, 0, out=vectors).flags.writeable = False
    return mc.FeatureSpace(vectors, np.repeat(space.labels, 5), n_components="all")


def ours():
    study, rng = mc.simulate_study(N_PARTICIPANTS, rng=0), np.random.default_rng(0)
    spaces = study.features | {
        m: widen(study.features[m], n, rng) for m, n in UNITS.items()
    }
    participants = {name: partial(study.epochs, name) for name in study.participants}

    def run():
        group = mc.run_study(participants, spaces, concepts="concept", picks="grad")
        return group.table2(), group.onset_tests(), group.significant_ranges()

    seconds, (means, onsets, _) = timed(run)
    print(means.round(3), onsets.round(3), sep="\n")
    return seconds


if __name__ == "__main__":
    seconds, peak = isolated(ours)
    n_curves = 5 * (2 * (N_PARTICIPANTS + 1) + 1)
    peer = n_curves * N_CONCEPTS * N_BINS * 1001
    peer *= best_use_of_cores(partial(reduced_refit, False, 1))
    note = f"scikit-learn on reduced predictors: {peer / 86400:.0f} days"
    row("19 participants and their average, 5 spaces", seconds, peer, peak, note)
