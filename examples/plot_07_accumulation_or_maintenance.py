"""
Is information accumulated, or only maintained?
===============================================

A cumulative window can beat a sliding one for two reasons: it holds new information,
or it holds more noisy copies of the same information. The running mean of the bins,
``windows="average"``, is the control. It averages noise away too, but blurs patterns
that change.
"""

# %%
# We simulate both cases. Under accumulation, five pieces of information arrive one
# after another. Under maintenance, they arrive together and stay in fixed patterns.

import matplotlib.pyplot as plt

import mne_cumulative as mc

fig, axes = plt.subplots(1, 2, figsize=(9, 4.6), sharey=True, layout="constrained")
results = {}
for ax, scenario in zip(axes, ("accumulation", "maintenance"), strict=True):
    study = mc.simulate_study(scenario=scenario, tmax=0.6, rng=3)
    results[scenario] = mc.decode(
        study.epochs(),
        study.features["V2"],
        picks="grad",
        windows=("sliding", "cumulative", "average"),
        n_permutations=500,
        rng=0,
        verbose=False,
    )
    results[scenario].plot(axes=ax, legend=False, show=False)
    complete = 1000 * study.truth.loc["V2", "complete"]
    ax.set_title(f"{scenario.capitalize()}: complete at {complete:.0f} ms")
    ax.label_outer()
lines = {line.get_label(): line for ax in axes for line in ax.lines}
_ = fig.legend(
    handles=lines.values(), loc="outside lower center", ncols=3, frameon=False
)

# %%
# Cumulative windows end up ahead of sliding ones in both, so that alone is no evidence
# of accumulation. Only under accumulation do they also beat the running mean.

for scenario, result in results.items():
    last = ", ".join(f"{kind} {result[kind].mean[-1]:.2f}" for kind in result)
    print(f"{scenario.capitalize()}\n  distance in the last window: {last}")
    print(f"  plateau: {result.plateau()}")
    for test, text in result.significant_ranges()["text"].items():
        if "chance" not in test:
            print(f"  {test}: {text}")

# %%
# Note the plateau under maintenance. It comes well after the information is complete,
# because averaging noise away goes on improving the decoder. Beating the running mean
# shows that the patterns change, which the same information could also do.
