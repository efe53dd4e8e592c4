"""Feature spaces against the plain ways to make them, on simulated data.

python benchmarks/features.py                # all offline jobs; 1 GB of temporary disk
python benchmarks/features.py --job models   # downloads four Hugging Face models
python benchmarks/features.py --job pca
python benchmarks/features.py --tiny
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
import pandas as pd
from _timing import isolated, row, timed
from PIL import Image

from mne_cumulative.features import (
    cornet_features,
    pretrained_features,
    read_features,
    word_features,
)
from mne_cumulative.features.cornet import load_cornet
from mne_cumulative.features.images import imagenet_input, read_image
from mne_cumulative.features.targets import ConceptTargets

N_EXEMPLARS = 5
N_SAMPLED_FOLDS = 2
N_SAMPLED_PICTURES = 10
LAYERS = ("V1", "V2", "V4", "IT")
mne.set_log_level("WARNING")


def make_units(n_concepts, n_units):
    shape = (n_concepts * N_EXEMPLARS, n_units)
    units = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    return np.maximum(units, 0, out=units)


def our_pca(n_concepts, n_units):
    units = make_units(n_concepts, n_units)
    counts = np.full(n_concepts, N_EXEMPLARS)
    targets = ConceptTargets(units, np.arange(len(units)), counts, "all")
    folds = ~np.eye(n_concepts, dtype=bool)
    return timed(lambda: [targets.fit(train) for train in folds])


def refit_pca(n_concepts, n_units):
    from sklearn.decomposition import PCA
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    units = make_units(n_concepts, n_units).astype(np.float64)

    def refit(held_out):
        train = units[np.arange(len(units)) // N_EXEMPLARS != held_out]
        model = make_pipeline(StandardScaler(), PCA(len(train) - 1)).fit(train)
        return model.transform(units).reshape(n_concepts, N_EXEMPLARS, -1).mean(axis=1)

    return timed(lambda: [refit(fold) for fold in range(N_SAMPLED_FOLDS)])


def pca(folder, tiny):
    from scipy.spatial.distance import pdist

    n_concepts, n_units = size = (6, 500) if tiny else (60, 200_704)
    (seconds, ours), peak = isolated(our_pca, *size)
    (sample, theirs), peer_peak = isolated(refit_pca, *size)
    pairs = zip(ours, theirs, strict=False)
    gap = max(np.abs(pdist(a) - pdist(b)).max() for a, b in pairs)
    row(
        f"PCA, {n_concepts} folds of {n_concepts * N_EXEMPLARS} x {n_units:,}",
        seconds,
        sample * n_concepts / N_SAMPLED_FOLDS,
        peak,
        f"scikit-learn: {peer_peak:.1f} GB, time scaled from {N_SAMPLED_FOLDS} folds; "
        f"distances differ by {gap:.0e}",
    )


def write_pictures(folder, count):
    rng = np.random.default_rng(0)
    paths = [folder / f"{index}.jpg" for index in range(count)]
    for path in paths:
        Image.fromarray(rng.integers(256, size=(400, 400, 3), dtype="u1")).save(path)
    return paths


def our_layers(paths, weights):
    import torch  # noqa: F401  (imported before the clock starts, as for the peer)

    concepts = np.arange(len(paths))
    return timed(lambda: cornet_features(paths, concepts, weights=weights))[0]


def pass_per_layer(paths, weights):
    import torch

    model = load_cornet(weights).to(memory_format=torch.contiguous_format)

    def respond(path, layer):
        outputs = []
        module = model.get_submodule(f"{layer}.output")
        with module.register_forward_hook(lambda *call: outputs.append(call[2])):
            model(torch.tensor(imagenet_input(read_image(path, "white"))[None]))
        return outputs[0].flatten().numpy()

    with torch.no_grad():
        respond(paths[0], "V1")  # so that warming up is not scaled up
        return timed(lambda: [respond(p, name) for name in LAYERS for p in paths])[0]


def layers(folder, tiny):
    import torch

    from mne_cumulative.features.cornet_network import CORnetS

    torch.manual_seed(0)
    torch.save(CORnetS().state_dict(), weights := folder / "random.pth")
    paths = write_pictures(folder, 2 if tiny else 300)
    seconds, peak = isolated(our_layers, paths, weights)
    sampled = paths[:N_SAMPLED_PICTURES]
    sample, _ = isolated(pass_per_layer, sampled, weights)
    row(
        f"CORnet-S, 4 layers of {len(paths)} pictures",
        seconds,
        sample * len(paths) / len(sampled),
        peak,
        f"a pass per layer and picture, scaled from {len(sampled)}; random weights",
    )


def transformers_loop(name, stimuli, pictures, batch_size):
    """Return the last layer's means, from padded batches as users write them."""
    import torch
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(name)
    prepare = (AutoImageProcessor if pictures else AutoTokenizer).from_pretrained(name)
    if not pictures:
        prepare.pad_token = prepare.pad_token or prepare.eos_token
    means = []
    for start in range(0, len(stimuli), batch_size):
        batch = stimuli[start : start + batch_size]
        if pictures:
            inputs = prepare([Image.open(path) for path in batch], return_tensors="pt")
        else:
            inputs = prepare(batch, padding=True, return_tensors="pt")
        with torch.no_grad():
            state = model(**inputs).last_hidden_state
        if pictures:
            means.append(state.mean((2, 3) if state.ndim == 4 else 1))
        else:
            mask = inputs["attention_mask"][..., None]
            means.append((state * mask).sum(1) / mask.sum(1))
    return torch.cat(means).numpy()


def compare_model(name, stimuli, pictures):
    def ours(part, **options):
        options["images" if pictures else "texts"] = part
        spaces = pretrained_features(name, concepts=range(len(part)), **options)
        return spaces["last"].vectors

    small = [ours(stimuli[:4], batch_size=size) for size in (1, 3)]  # also warms up
    seconds, vectors = timed(lambda: ours(stimuli))
    size = 8 if pictures else 64
    peer, theirs = timed(lambda: transformers_loop(name, stimuli, pictures, size))
    gap = max(np.abs(each - theirs[: len(each)]).max() for each in [vectors, *small])
    note = f"a batched transformers loop; values differ by {gap:.0e} at any batch size"
    row(f"{name.partition('/')[2][:32]}, {len(stimuli)}", seconds, peer, note=note)


def models(folder, tiny):
    del sys.path[0]  # or transformers takes our kernels.py for a package of that name
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    paths = write_pictures(folder, 4 if tiny else 48)
    for name in ("microsoft/resnet-50", "facebook/dinov2-small"):
        compare_model(name, paths, pictures=True)
    rng = np.random.default_rng(0)
    nouns = ["dog", "saw", "alligator", "harpsichord", "cloud", "wheelbarrow", "pear"]
    sizes = rng.integers(1, 6, 4 if tiny else 500)
    phrases = [" ".join(rng.choice(nouns, size)) for size in sizes]
    minilm = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    for name in ("distilbert/distilgpt2", minilm):
        compare_model(name, phrases, pictures=False)
    published = Path(os.environ.get("MNE_CUMULATIVE_DATA", ""), "noun_eeg/minilm.npz")
    if published.exists():
        space = read_features(published)
        ours = pretrained_features(minilm, texts=space.concepts)["last"]
        gap = np.abs(ours.vectors - space.vectors).max()
        print(f"MiniLM differs from {published.name} by {gap:.0e}")


def our_words(fname, wanted):
    return timed(lambda: word_features(wanted, fname).vectors)


def full_load(fname, wanted):
    from gensim.models import KeyedVectors

    binary = fname.suffix == ".bin"
    return timed(
        lambda: KeyedVectors.load_word2vec_format(fname, binary=binary)[wanted]
    )


def write_words(fname, n_words):
    """Write a word2vec file whose words cycle through 997 vectors."""
    vectors = np.random.default_rng(0).standard_normal((997, 300), dtype=np.float32)
    if fname.suffix == ".bin":
        entries = [vector.tobytes() for vector in vectors]
    else:
        entries = [" ".join(f"{x:.4f}" for x in vector).encode() for vector in vectors]
    with fname.open("wb") as file:
        file.write(b"%d 300\n" % n_words)
        for index in range(n_words):
            file.write(b"w%d %s\n" % (index, entries[index % len(entries)]))


def words(folder, tiny):
    n_words = 1000 if tiny else 300_000
    # The file's last word is among them, so that all of it is searched.
    wanted = [f"w{index}" for index in np.linspace(0, n_words - 1, 60, dtype=int)]
    for kind, name in dict(binary="words.bin", text="words.vec").items():
        write_words(fname := folder / name, n_words)
        (seconds, ours), peak = isolated(our_words, fname, wanted)
        (peer, theirs), peer_peak = isolated(full_load, fname, wanted)
        np.testing.assert_array_equal(ours, theirs)
        note = f"gensim's full load: {peer_peak:.1f} GB"
        row(f"60 words of {n_words:,} x 300, {kind}", seconds, peer, peak, note)
        fname.unlink()


def our_table(fname):
    return timed(lambda: read_features(fname))[0]


def pandas_table(fname):
    return timed(lambda: pd.read_csv(fname, index_col=0).to_numpy())[0]


def table(folder, tiny):
    shape = (20, 40) if tiny else (2000, 4096)
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal(shape).round(6))
    frame.rename(index="w{}".format).to_csv(fname := folder / "table.csv")
    seconds, peak = isolated(our_table, fname)
    peer, _ = isolated(pandas_table, fname)
    row(f"CSV of {shape[0]} x {shape[1]}", seconds, peer, peak, "pandas.read_csv alone")


if __name__ == "__main__":
    jobs = dict(pca=pca, layers=layers, words=words, table=table)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--job", choices=[*jobs, "models", "all"], default="all")
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    for job in jobs.values() if args.job == "all" else [jobs.get(args.job, models)]:
        with TemporaryDirectory() as scratch:
            job(Path(scratch), args.tiny)
