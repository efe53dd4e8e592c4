"""
Quick start: when does the brain carry a stimulus's features?
=============================================================

We predict the feature vector of a concept that the decoder has never seen, from the
latest 20 ms of the brain's response (a *sliding* window) and from all of it so far (a
*cumulative* window).
"""

# %%
# You need Epochs in which each trial names its concept, and a vector for each concept.
# Both are simulated here. For your own, see :func:`mne.read_epochs` and
# :func:`mne_cumulative.read_features`.

import mne_cumulative as mc

study = mc.simulate_study(rng=3)
epochs, features = study.epochs(), study.features["semantic"]
print(epochs.metadata.head())

# %%
# Each concept is left out in turn. The curves show by how many percent the predictions
# beat always predicting the mean vector. The marks above them show where each test is
# significant, corrected for the number of windows. The default correction limits the
# false discovery rate, so a stray mark can precede any signal.

result = mc.decode(
    epochs, features, concepts="concept", picks="grad", rng=0, verbose=False
)
fig = result.plot(show=False)
title = fig.axes[0].set_title("Decoding semantic features from simulated MEG")

# %%
# The plateau is when the cumulative curve has made 95% of its improvement. It comes
# after the planted time at which the information is complete, in seconds, because later
# bins still average noise away. :func:`~mne_cumulative.find_arrivals` times the
# information itself.

for heading, text in result.summary().items():
    print(f"{heading}: {text}")
print("\nPlanted:", study.truth.loc["semantic"].round(3).to_dict())

# %%
# ``result.save("result.h5")`` keeps everything, and the scores are also a tidy table.

print(result.to_data_frame(average=True).tail().round(3).to_string(index=False))
