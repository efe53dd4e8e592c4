"""The paper's whole analysis on simulated Vectorview participants, and the demo.

The visual spaces have CORnet-S's sizes and five pictures a concept. ``--against``
names a checkout of another commit, which is timed in the same run. To be quick, each
step is timed on a sample and scaled up to 19 participants; ``--job whole`` runs it all,
which also gives the peak memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import mne
import numpy as np
from _timing import isolated, row, timed

import mne_cumulative as mc

N_PARTICIPANTS, N_WINDOWS = 19, 50
UNITS = {"V1": 200_704, "V2": 100_352, "V4": 50_176, "IT": 25_088}
OPTIONS = dict(concepts="concept", picks="grad", rng=0)


def widen(study):
    """Return five noisy pictures a concept, mixed into as many units as a layer has."""
    rng, spaces = np.random.default_rng(0), dict(study.features)
    for name, n_units in UNITS.items():
        labels = spaces[name].labels
        means = [spaces[name].select([label]).vectors.mean(0) for label in labels]
        rows = np.repeat(means, 5, axis=0)
        rows = (rows + 0.3 * rows.std() * rng.standard_normal(rows.shape)).astype("f4")
        vectors = rows @ rng.standard_normal((rows.shape[1], n_units), "f4")
        np.maximum(vectors, 0, out=vectors).flags.writeable = False
        spaces[name] = mc.FeatureSpace(vectors, labels.repeat(5), n_components="all")
    return spaces


def decoding(study):
    """Time the spaces' fit, which all share, a participant, and the grand average."""
    epochs, spaces = study.epochs(), widen(study)
    decode = partial(mc.decode, epochs, spaces, **OPTIONS)
    start = partial(decode, tmax=0.04)  # the first call does what is done only once
    fit = timed(start)[0] - timed(start)[0]
    with_matrix = partial(decode, windows=["sliding", "cumulative", "generalizing"])
    return {
        "fitting the spaces": fit,
        "participants": N_PARTICIPANTS * timed(decode)[0],
        "grand average": timed(with_matrix)[0],
    }


def rsa(study):
    """Time one participant's searchlights, and the cluster tests of a few windows."""
    rng, inverse, src = np.random.default_rng(0), study.inverse_operator(), study.src
    vertices, n_sources = [part["vertno"] for part in src], inverse["nsource"]
    space, labels = mc.FeatureSpace(rng.normal(size=(6, 4)), range(6)), np.arange(6)
    maps = []
    for noise in rng.normal(size=(N_PARTICIPANTS, 6, n_sources, N_WINDOWS)):
        stcs = [mne.SourceEstimate(data, vertices, 0, 0.02) for data in noise]
        maps.append(mc.searchlight_rsa(stcs, space, src, concepts=labels))
    test = partial(mc.rsa_cluster_test, maps, exclude=study.medial_wall, rng=0)
    one = min(timed(partial(test, times=[0.02]))[0] for _ in range(3))
    count = 6 if one > 1 else N_WINDOWS
    each = (timed(partial(test, times=maps[0].times[:count]))[0] - one) / (count - 1)
    epochs = study.epochs()

    def searchlight(**options):
        stcs, concepts = mc.concept_source_estimates(
            mc.bin_epochs(epochs), inverse, concepts="concept"
        )
        mc.searchlight_rsa(stcs, study.features, src, concepts=concepts, **options)

    searchlight(tmax=0.02)  # compiles
    return {
        "searchlights": N_PARTICIPANTS * timed(searchlight)[0],
        "cluster tests": len(study.features) * (one + (N_WINDOWS - 1) * each),
    }


def demo(_):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "mne_cumulative", "demo", "--out", folder]
        run = partial(subprocess.run, command, check=True, capture_output=True)
        return {"demo": timed(run)[0]}


def whole():
    from _watch import watch  # another commit may lack what it watches

    mne.set_log_level("WARNING")
    study = mc.simulate_study(N_PARTICIPANTS, rng=0)
    people = {name: partial(study.epochs, name) for name in study.participants}
    sources = mc.SourceRSA(
        [study.inverse_operator()] * N_PARTICIPANTS,
        cluster_options=dict(exclude=study.medial_wall),
    )
    return watch(partial(mc.run_study, people, widen(study), rsa=sources, **OPTIONS))


JOBS = {job.__name__: job for job in (decoding, rsa, demo)}


def measure(checkout, jobs):
    """Return each job's seconds by step, with the package in ``checkout``."""
    output = subprocess.check_output(
        [sys.executable, Path(__file__).resolve(), "--json", "--job", *jobs],
        cwd=tempfile.gettempdir(),
        env=os.environ | {"PYTHONPATH": str(Path(checkout).resolve())},
    )
    return json.loads(output.splitlines()[-1])


def compare(jobs, against):
    ours = measure(Path(__file__).resolve().parents[1], jobs)
    theirs = against and measure(against, jobs)
    totals = {job: [job] for job in jobs}
    if {"decoding", "rsa"} <= set(jobs):
        totals["the whole paper"] = ["decoding", "rsa"]
    for name, parts in totals.items():
        sides = [side for side in (ours, theirs) if side]
        row(name, *(sum(sum(side[p].values()) for p in parts) for side in sides))
        for step in ours[name] if len(ours.get(name, ())) > 1 else ():
            row(f"  {step}", *(side[name][step] for side in sides))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", nargs="+", choices=[*JOBS, "whole"], default=[*JOBS])
    parser.add_argument("--against", metavar="DIR", help="shown as the peer")
    parser.add_argument("--json", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    sampled = [job for job in args.job if job in JOBS]
    if args.json:
        mne.set_log_level("WARNING")
        study = mc.simulate_study(rng=0)
        print(json.dumps({job: JOBS[job](study) for job in sampled}))
    elif sampled:
        compare(sampled, args.against)
    if "whole" in args.job:
        run, peak = isolated(whole)
        note = "silent {:.1f} s, deaf {:.1f} s, forecast {:.1f}".format(*run[1:])
        row(
            "19 participants, with simulation, RSA, arrivals",
            run.seconds,
            None,
            peak,
            note,
        )
