"""
A group study, and the paper's Figures 2-5 and Tables 1-2
=========================================================

This decodes five feature spaces from simulated Vectorview data. It first gives the
results to report, and then the paper's own figures and tables. To be quick it has 6
participants, 800 ms and 500 permutations, where the paper has 19, 1000 ms and 1000.
"""

# %%
# One call decodes each participant and the grand average. A participant may be Epochs,
# a file name or, as here, a function. With ``out="folder"``, a stopped run resumes.

from functools import partial

import pandas as pd

import mne_cumulative as mc

study = mc.simulate_study(6, tmax=0.8, rng=3)
participants = {name: partial(study.epochs, name) for name in study.participants}
group = mc.run_study(
    participants, study.features, picks="grad", n_permutations=500, verbose=False
)

# %%
# Is there information in the population, and from when?
# ------------------------------------------------------
# A mark means that the effect holds for new participants and new concepts, corrected
# over time. **Planted:** all five spaces, with V1 first and meaning last.

fig = group.plot()

print(group.population_ranges()["text"].to_string())
print(group.prevalence().round(2))
print((1000 * group.latencies()[["time", "low", "high"]]).round())

# %%
# Does information accumulate?
# ----------------------------
# A plateau cannot tell, because averaging noise away also improves a curve. Arrival
# times can. **Planted:** it does.

for model, arrivals in group.arrivals.items():
    print(f"{model}: {arrivals.summary}")

# %%
# The rest repeats the paper, for comparison. Its intervals and p-values take the
# concepts of one curve as independent, so they are too narrow and too small.
# ``paper=True`` would also give the figures' marks by the paper's refit test.
#
# Figure 2: the grand average
# ---------------------------
# **Planted:** information arrives piece by piece, in patterns that change quickly until
# 230 ms and slowly after that.
#
# **Paper:** sliding curves dip and recover, and cumulative curves level off. Cumulative
# windows beat sliding ones from between 240 and 340 ms, depending on the space.
#
# In the matrices, purple is better than the baseline and grey is worse.

fig = group.plot_grand_average()

for model, result in group.grand_average.items():
    ranges = result.significant_ranges()["text"]
    print(f"{model}: cumulative beats sliding at", ranges["cumulative beats sliding"])

# %%
# Figure 3: does decoding still improve once patterns are stable?
# ---------------------------------------------------------------
# **Planted:** information is complete latest for IT and semantic features.
#
# **Paper:** decoders generalize from 250 to 270 ms, and every plateau comes later.
#
# A mean plateau varies by about 20 ms between seeds of the simulation, so a single seed
# can swap neighbouring spaces. ``p`` tests whether the plateau follows the onset.

fig = group.plot_plateaus()

tests = group.onset_tests()
table = pd.DataFrame(
    {
        "onset (ms)": 1000 * tests["onset"],
        "plateau (ms)": 1000 * tests["mean"],
        "planted (ms)": 1000 * study.truth["complete"],
        "paper (ms)": pd.Series(dict(V1=382, V2=418, V4=415, IT=447, semantic=439)),
    }
)
print(table.round().assign(p=tests["p"].map("{:.1g}".format)).to_string())

# %%
# Figure 4: does each participant show it?
# ----------------------------------------
# **Planted:** all do, with gains that differ by about 20%.
#
# **Paper:** for semantic features, cumulative windows beat chance in all 19
# participants, and sliding ones in 13.

fig = group.plot_participants("semantic")

for model in group.models:
    for kind in ("cumulative", "sliding"):
        curves = [results[model][kind] for results in group.participants.values()]
        count = sum(curve.test.pvalues_corrected.min() < 0.05 for curve in curves)
        print(f"{model}: {kind} windows beat chance in {count} of {len(curves)}")

# %%
# Figure 5: how do participants differ?
# -------------------------------------
# **Planted:** each is up to 12% faster or slower, in all spaces alike. Correlations
# over only 6 participants are rough.
#
# **Paper:** the visual spaces' plateaus correlate positively, most for successive
# layers, and the variation peaks latest for semantic features.

fig = group.plot_variation()

# %%
# Table 1: do plateaus depend on the space and the participant?
# -------------------------------------------------------------
# **Planted:** on both, and a participant's speed stretches all spaces alike.
#
# **Paper:** both main effects are significant.

print(group.table1().to_string(float_format="{:.4g}".format))

# %%
# A sound test of the same plateaus has one mean for each participant and space:

print(group.compare_plateaus().anova.to_string(float_format="{:.4g}".format))

# %%
# Table 2: the participants' mean plateaus, in ms
# -----------------------------------------------
# **Paper:** IT and semantic features plateau later than V1 and V2.

means = group.table2()[["mean", "low", "high"]].assign(planted=study.truth["complete"])
print((1000 * means).round())
