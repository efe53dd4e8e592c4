"""
Where in the cortex does information build up? (Figure 8)
=========================================================

A searchlight runs RSA in a 2 cm patch around every source, and a cluster test finds
where the participants agree. The data are simulated. To be quick, the cortex is
coarser than the paper's, and we test three windows in 8 participants. As in the paper,
each window is tested alone; the default also corrects over windows.
"""

# %%
# For each participant, estimate each concept's sources and map all five feature spaces.

import numpy as np
import pandas as pd

import mne_cumulative as mc

study = mc.simulate_study(8, tmax=0.44, spacing="ico3", rng=3)
maps = []
for name in study.participants:
    stcs, concepts = mc.concept_source_estimates(
        mc.bin_epochs(study.epochs(name)),
        study.inverse_operator(name),
        morph=study.morph(name),
        verbose=False,
    )
    maps.append(
        mc.searchlight_rsa(
            stcs, study.features, study.src, concepts=concepts, verbose=False
        )
    )
clusters = mc.rsa_cluster_test(
    maps,
    times=[0.04, 0.2, 0.42],
    correct_windows=False,
    exclude=study.medial_wall,
    rng=0,
    verbose=False,
)

# %%
# Figure 8: semantic features
# ---------------------------
# **Planted:** a lateral occipital patch in each hemisphere, from about 85 ms. Nothing
# has arrived in the first window.
#
# **Paper:** scores are highest in the occipital cortex of both hemispheres, and in the
# cumulative windows from 420 ms on. Longer windows do not move the peaks.
#
# Colour is the mean score inside significant clusters. Unlike the paper's, these
# simulated scores are no higher at 420 ms than at 200 ms.

fig = clusters["semantic"].plot(views=["lateral", "caudal"])

# %%
# The visual spaces
# -----------------
# **Planted:** the occipital pole (V1), then dorsal occipital (V2), ventral occipital
# (V4) and inferior temporal cortex (IT).
#
# Nothing negative was planted. Faint negative clusters can arise because all
# participants see the same 60 concepts, on which two spaces may disagree by chance.

for model in ("V1", "V2", "V4", "IT"):
    fig = clusters[model].plot(windows="cumulative", views=["caudal", "ventral"])
    fig.suptitle(model)

# %%
# Are the peaks where we planted them?
# ------------------------------------
# Clusters are much larger than the patches: source estimates leak, and successive
# spaces share factors. Trust a map's peak more than a cluster's edge.

rows = []
for model, result in clusters.items():
    stc = result.mean("cumulative").crop(0.42, 0.42)
    for part, hemi in zip(study.src, ("lh", "rh"), strict=True):
        vertex, _ = stc.get_peak(hemi=hemi, mode="pos")
        planted = getattr(study.patches[model], hemi).vertices
        gap = np.linalg.norm(part["rr"][planted] - part["rr"][vertex], axis=1).min()
        rows.append(dict(model=model, hemi=hemi, gap=1000 * gap))
print("Distance from the peak to the planted patch (mm; 0 is inside):")
print(pd.DataFrame(rows).pivot_table("gap", "hemi", "model", sort=False).round())
