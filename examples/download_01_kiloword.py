"""
Is a word's form read before its meaning? (needs a download)
============================================================

MNE's kiloword data set has real EEG responses to English words, averaged over
participants, and ratings and counts for each word. We decode the words' form, and
then two properties that one cannot see on the screen.

**This example downloads the kiloword data set**, unless it is already on disk.
"""

# %%
# Each word has one epoch, and its features are columns of the metadata.

import mne

import mne_cumulative as mc

epochs = mne.read_epochs(mne.datasets.kiloword.data_path() / "kword_metadata-epo.fif")
columns = {
    "form": ["NumberOfLetters", "VisualComplexity", "OrthographicDistance"],
    "concreteness and frequency": ["Concreteness", "WordFrequency"],
}
features = {
    name: mc.features_from_data_frame(epochs.metadata, labels="WORD", vectors=vectors)
    for name, vectors in columns.items()
}

# %%
# With more than 150 concepts, :func:`~mne_cumulative.decode` makes 10 folds.

results = mc.decode(
    epochs,
    features,
    concepts="WORD",
    tmax=0.6,
    n_permutations=200,
    rng=0,
    verbose=False,
)
for name, result in results.items():
    result.plot()
    print(f"{name}: plateau at {result.plateau()}")
    print(result.significant_ranges()["text"].to_string(), end="\n\n")

# %%
# Properties of words go together: frequent words tend to be short. So a curve that
# beats chance does not show that its own features, and no others, drive the response.
