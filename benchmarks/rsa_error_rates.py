"""How often RSA's group tests are significant in small simulated studies.

Each study has 10 participants, 30 concepts and 5 bins, in both kinds of window. The
table gives the percentage of studies with any significant window or cluster, and the
mean score in the last cumulative window. Only the last scenario has anything to find.
"""

import argparse
import itertools
from dataclasses import replace

import mne
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import mne_cumulative as mc
from mne_cumulative.inputs import ConceptData
from mne_cumulative.rsa import (
    compute_rdms,
    crossnobis_rdms,
    searchlight_concepts,
    sensor_rsa_test,
)

N_PARTICIPANTS, N_CONCEPTS, N_BINS, N_REPEATS = 10, 30, 5, 2
LABELS = np.arange(N_CONCEPTS)


def scenarios(rng):
    """Yield a name, what the brain carries, the model, and its rival or confounds."""

    def draw(n_columns):
        return rng.standard_normal((N_CONCEPTS, n_columns))

    yield "noise", 0 * draw(1), draw(10), draw(2)
    yield "shared, unrelated activity", draw(4), draw(10), draw(2)
    confounds = np.column_stack([draw(1), np.exp(draw(1) / 2) * 2 - 2])
    model = draw(10) + confounds @ rng.standard_normal((2, 10))
    yield "related through confounds", confounds, model, confounds
    rival = draw(100)
    yield "related through a wide space", rival, rival + draw(100), rival
    # As in embeddings, a few of the many dimensions are strong.
    spread = rng.standard_normal((100, 100)) / np.sqrt(np.arange(1, 101) * 5)[:, None]
    rival = draw(100) @ spread
    yield "related through an embedding", rival, rival + draw(100) @ spread, rival
    model = draw(10)
    yield "a true effect", model / 3, model, draw(2)


def responses(rng, carried, n_channels, n_repeats):
    """Return one participant's trials, whose last bins carry the vectors."""
    patterns = rng.standard_normal((carried.shape[1], n_channels, N_BINS))
    signal = np.tensordot(carried, patterns, 1) / np.sqrt(carried.shape[1])
    signal[..., :1] = 0
    signal = np.tile(signal, (n_repeats, 1, 1))
    return ConceptData(
        0.7 * signal + rng.standard_normal(signal.shape),
        np.tile(LABELS, n_repeats),
        0.02 * np.arange(1, N_BINS + 1),
        0.02,
        np.ones(len(signal)),
        list(map(str, range(n_channels))),
    )


def sensor_tests(rng, carried, model, other, related):
    everyone = [responses(rng, carried, 12, N_REPEATS) for _ in range(N_PARTICIPANTS)]
    rdms = dict(
        correlation=[compute_rdms(trials.merge_tags(())) for trials in everyone],
        crossnobis=[crossnobis_rdms(trials) for trials in everyone],
    )
    variants = {} if related else {"": {}, ", cluster": dict(correction="cluster")}
    variants[", partial"] = dict(rsa_metric="partial-spearman")
    if other.vectors.shape[1] < 10:
        variants[", confounds"] = dict(confounds=other)
    for metric, (name, options) in itertools.product(rdms, variants.items()):
        if metric == "crossnobis" and name and not related:
            continue
        models = dict(model=model) | (dict(other=other) if "partial" in name else {})
        options = dict(options, n_permutations=200, rng=rng)
        test = sensor_rsa_test(rdms[metric], models, **options)["model"]
        significant = (np.array([*test.pvalues_corrected.values()]) < 0.05).any()
        yield metric + name, significant, test["cumulative"][-1]


def searchlight_tests(rng, carried, model, other, related, src):
    if other.vectors.shape[1] > 10:
        return
    vertices = [src[0]["vertno"]]
    maps = []
    for _ in range(N_PARTICIPANTS):
        data = responses(rng, carried, len(vertices[0]), 1)
        confounds = other.vectors if related else None
        data = replace(data, vertices=vertices, confounds=confounds)
        maps.append(searchlight_concepts(data, model, src))
    name = "searchlight" + ", confounds" * related
    for suffix, correct in {"": True, ", each window alone": False}.items():
        test = mc.rsa_cluster_test(maps, correct_windows=correct, rng=rng)
        score = test.scores["cumulative"][:, -1].mean()
        yield name + suffix, (test.pvalues < 0.05).any(), score


def one_study(seed, job, src):
    mne.set_log_level("WARNING")
    rng, rows = np.random.default_rng(seed), []
    for scenario, carried, model, other in scenarios(rng):
        spaces = mc.FeatureSpace(model, LABELS), mc.FeatureSpace(other, LABELS)
        related = scenario.startswith("related")
        if job != "searchlight":
            rows += [
                (scenario, *row) for row in sensor_tests(rng, carried, *spaces, related)
            ]
        if job != "sensors":
            tests = searchlight_tests(rng, carried, *spaces, related, src)
            rows += [(scenario, *row) for row in tests]
    return pd.DataFrame(rows, columns=["scenario", "test", "significant", "score"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--job", choices=["sensors", "searchlight", "all"], default="all"
    )
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--n-jobs", type=int, default=1)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    ball = dict(pos=12.0, sphere=(0, 0, 0, 0.024), mindist=0, verbose=False)
    src = mne.setup_volume_source_space(**ball)
    studies = Parallel(args.n_jobs)(
        delayed(one_study)(seed, args.job, src)
        for seed in range(1 if args.tiny else args.studies)
    )
    means = pd.concat(studies).groupby(["scenario", "test"], sort=False).mean()
    means["significant"] *= 100
    print(means.round(dict(significant=1, score=3)).to_string())
