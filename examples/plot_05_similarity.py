"""
Which concepts look alike, to brain and model? (Figures 6-7)
============================================================

Representational similarity analysis (RSA) needs no decoder. It compares the distances
between concepts in the brain's response with those in a feature space. The data are
simulated.
"""

# %%
# Figure 6: the sensors
# ---------------------
# **Planted:** concepts of one category evoke slightly similar responses, but most
# of the structure is each concept's own. The first window holds only noise.
#
# **Paper:** the same matrices, averaged over participants, for both kinds of window.

import numpy as np
import pandas as pd

import mne_cumulative as mc

study = mc.simulate_study(8, tmax=0.8, rng=3)
everyone = [
    mc.sensor_rdms(study.epochs(name), categories="category", picks="grad")
    for name in study.participants
]
rdms = mc.average_rdms(everyone)
fig = rdms.plot(times=[0.04, 0.2, 0.42, 0.8])

# %%
# Figure 7: the feature spaces
# ----------------------------
# **Planted:** categories matter little in V1 to V4, and more in IT and semantic
# features. Even there the blocks are faint, so we print their means.
#
# **Paper:** categories show as blocks along the diagonals.

fig = mc.plot_similarity(study.features)

category = np.array([study.categories[concept] for concept in rdms.concepts])
same = category[:, None] == category
within = same & ~np.eye(len(category), dtype=bool)
for model, space in study.features.items():
    similarity = 1 - space.rdm(rdms.concepts)
    print(
        f"{model}: similarity {similarity[within].mean():.2f} within categories, "
        f"{similarity[~same].mean():.2f} between"
    )

# %%
# How well do the two agree?
# --------------------------
# The sensors mix all five planted spaces, so none can match them perfectly.

fig = rdms.plot_rsa(study.features)

scores = rdms.rsa(study.features)
best = {m: {kind: rho.max() for kind, rho in s.items()} for m, s in scores.items()}
print("Highest Spearman correlation:", pd.DataFrame(best).round(2), sep="\n")

# %%
# Would it hold for new participants and concepts?
# ------------------------------------------------
# The group test marks the windows in which it would. The grey band is the noise
# ceiling: the score of a model that explained everything the participants share.

test = mc.sensor_rsa_test(everyone, study.features["semantic"], rng=0)
fig = test.plot()
