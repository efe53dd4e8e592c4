"""Searchlight RSA against mne-rsa, and a whole group analysis, on simulated data.

python benchmarks/searchlight.py                 # one participant, against mne-rsa
python benchmarks/searchlight.py --job clusters  # the cluster test, against MNE
python benchmarks/searchlight.py --job group     # 19 participants, with cluster tests
python benchmarks/searchlight.py --job all --tiny
"""

import argparse

import mne
import numpy as np
from _timing import isolated, row, timed
from scipy import sparse, stats
from scipy.spatial.distance import squareform
from threadpoolctl import threadpool_limits

from mne_cumulative.inputs import bin_epochs
from mne_cumulative.rsa import (
    concept_source_estimates,
    rsa_cluster_test,
    searchlight_rsa,
)
from mne_cumulative.simulation import simulate_study
from mne_cumulative.stats.clusters import sign_flip_test, sign_flips

RADIUS = 0.02
mne.set_log_level("WARNING")


def make_study(args, n_participants):
    size = dict(n_concepts=8, tmax=0.1, spacing="ico3") if args.tiny else {}
    return simulate_study(n_participants, rng=0, **size)


def make_inputs(args):
    """Return noise estimates of the paper's size, five models and a source space."""
    study = make_study(args, 1)
    vertices = [part["vertno"] for part in study.src]
    shape = (len(study.concepts), sum(map(len, vertices)), 5 if args.tiny else 50)
    data = np.random.default_rng(0).standard_normal(shape)
    stcs = [mne.SourceEstimate(values, vertices, 0, 0.02) for values in data]
    return study, data, stcs


def sampled_centres(n_vertices, n_sampled):
    return np.linspace(0, n_vertices - 1, n_sampled).astype(int)


def run_ours(args):
    study, data, stcs = make_inputs(args)
    features, src = study.features, study.src

    def run(**options):
        return searchlight_rsa(
            stcs, features, src, concepts=study.concepts, n_jobs=args.n_jobs, **options
        )

    # Loads the kernel and measures the patches, which mne-rsa is given for free too.
    setup, _ = timed(lambda: run(tmax=0.02))
    seconds, maps = timed(run)
    centres = sampled_centres(data.shape[1], args.sample)
    sample = [[s[centres] for s in result.scores.values()] for result in maps.values()]
    return setup, seconds, np.array(sample), data.shape


def run_peer(args):
    """Time mne-rsa on a sample of patches, with all models and windows in one call."""
    import mne_rsa

    study, data, _ = make_inputs(args)
    src = mne.add_source_space_distances(study.src.copy(), dist_limit=RADIUS)
    dist = mne.spatial_dist_adjacency(src, RADIUS).tocsr()
    centres = sampled_centres(data.shape[1], args.sample)
    members = [np.union1d(dist[[centre]].indices, [centre]) for centre in centres]
    patches = [
        (slice(None), patch, slice(0 if cumulative else last, last + 1))
        for cumulative in (False, True)
        for patch in members
        for last in range(data.shape[2])
    ]
    models = [squareform(f.rdm(study.concepts)) for f in study.features.values()]

    def run(patches):
        return mne_rsa.rsa_array(data, models, patches, n_jobs=args.n_jobs)

    with threadpool_limits(1):
        run(patches[:100])  # Starts the workers.
        fixed, _ = timed(lambda: run(patches[: args.n_jobs]))
        seconds, scores = timed(lambda: run(patches))
    # Only the time that grows with the number of patches is scaled up.
    total = fixed + max(seconds - fixed, 0) * data.shape[1] / len(centres)
    return total, scores.reshape(len(models), 2, len(centres), -1)


def participant(args):
    (setup, ours, scores, (n_concepts, n_vertices, n_bins)), peak = isolated(
        run_ours, args
    )
    peer, expected = run_peer(args)
    per_row = 1e6 * ours / (n_vertices * 2 * n_bins)
    row(
        f"Searchlight {n_concepts} x {n_vertices} x {2 * n_bins} x {len(scores)}",
        ours,
        peer,
        peak,
        f"{args.n_jobs} core(s); {per_row:.1f} us a row; "
        f"mne-rsa scaled from {args.sample} patches; largest difference "
        f"{abs(scores - expected).max():.1e}",
    )
    row("  once a process: patches, kernel, one window", setup)


def clusters(args):
    """Time both programs on one core, on smooth noise maps of 19 participants."""
    graph = sparse.csr_array(mne.spatial_src_adjacency(make_study(args, 1).src))
    n_maps, n_peer_maps = (2, 1) if args.tiny else (100, 3)
    values = np.random.default_rng(0).standard_normal((19 * n_maps, graph.shape[0]))
    values = (values @ (graph @ graph @ graph)).reshape(19, n_maps, -1)
    flips = sign_flips(19, args.permutations, 0, rng=0)

    def ours(maps):
        return sign_flip_test(maps, flips, graph, threshold_p=0.01, tail=0, n_jobs=1)

    def peer(index):
        return mne.stats.permutation_cluster_1samp_test(
            values[:, index].copy(),
            stats.t.isf(0.005, 18),
            args.permutations,
            adjacency=sparse.coo_array(sparse.triu(graph, k=1)),  # its fastest input
            buffer_size=None,
            seed=0,
        )

    with threadpool_limits(1):
        ours(values[:, :1])  # Loads the kernel.
        seconds, _ = timed(lambda: ours(values))
        each = min(timed(lambda i=i: peer(i))[0] for i in range(n_peer_maps))
    row(
        f"Cluster tests 19 x {graph.shape[0]} x {n_maps} x {len(flips)}",
        seconds,
        each * n_maps,
        note=f"1 core; {1000 * seconds / n_maps:.0f} ms a map; MNE scaled from the "
        f"fastest of {n_peer_maps} maps",
    )


def run_group(args):
    study = make_study(args, 6 if args.tiny else 19)
    seconds = dict.fromkeys(["source estimates", "searchlights"], 0.0)
    results = []
    for name in study.participants:
        epochs, inverse = study.epochs(name), study.inverse_operator(name)
        morph = study.morph(name)
        took, (stcs, concepts) = timed(
            lambda epochs=epochs, inverse=inverse, morph=morph: (
                concept_source_estimates(bin_epochs(epochs), inverse, morph=morph)
            )
        )
        seconds["source estimates"] += took
        took, maps = timed(
            lambda stcs=stcs, concepts=concepts: searchlight_rsa(
                stcs, study.features, study.src, concepts=concepts, n_jobs=args.n_jobs
            )
        )
        seconds["searchlights"] += took
        results.append({model: maps[model] for model in args.models or maps})
    took, tests = timed(
        lambda: rsa_cluster_test(
            results,
            times=args.times,
            n_permutations=args.permutations,
            exclude=study.medial_wall,
            rng=0,
            n_jobs=args.n_jobs,
        )
    )
    first = next(iter(tests.values()))
    sizes = f"{2 * first.tested.sum()} x {len(tests)} x {first.n_permutations}"
    seconds[f"cluster tests, {sizes}"] = took
    return seconds, len(results)


def group(args):
    (seconds, n_participants), peak = isolated(run_group, args)
    row(
        f"RSA of {n_participants} participants",
        sum(seconds.values()),
        peak_gb=peak,
        note=f"{args.n_jobs} core(s); the peak is the main process's, with simulation",
    )
    for step, took in seconds.items():
        row(f"  {step}", took)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add(
        "--job",
        choices=["participant", "clusters", "group", "all"],
        default="participant",
    )
    add("--n-jobs", type=int, default=1, help="cores, for both programs")
    add("--sample", type=int, default=100, help="patches that mne-rsa is timed on")
    add("--permutations", type=int, default=5000)
    add("--times", type=float, nargs="+", help="windows to test (default: all)")
    add("--models", nargs="+", help="models to test (default: all five)")
    add("--tiny", action="store_true", help="only check that the script runs")
    args = parser.parse_args()
    for job in (participant, clusters, group):
        if args.job in (job.__name__, "all"):
            job(args)
