"""
Is information accumulated, or only maintained?
===============================================

A cumulative decoder can go on improving for two reasons: new information arrives, or
more noisy copies of the same information do. Its plateau cannot tell which.
:func:`~mne_cumulative.find_arrivals` can, because it times each dimension of the
features apart from the noise. The method is this package's own and has not been peer
reviewed: :doc:`/guide/arrivals` says what it assumes and where it lacks power.
"""

# %%
# We simulate both cases. Under accumulation, five pieces of information arrive one
# after another. Under maintenance, they arrive together and are then held.

import textwrap

import mne_cumulative as mc

sizes = dict(n_concepts=120, n_repeats=3, sfreq=50, tmin=0, tmax=0.9, snr=3)
options = dict(picks="grad", rng=0, verbose=False)


def analyse(scenario):
    """Simulate one participant, then print and plot both analyses."""
    study = mc.simulate_study(scenario=scenario, **sizes, rng=3)
    epochs, features = study.epochs(), study.features["V2"]
    decoding = mc.decode(epochs, features, cv=5, n_permutations=200, **options)
    arrivals = mc.find_arrivals(epochs, features, **options)
    print(f"Truly complete at {1000 * study.truth.loc['V2', 'complete']:.0f} ms")
    print("Plateau:", decoding.plateau())
    print(textwrap.fill(arrivals.summary, 80))
    arrivals.plot(decoding, title=f"Simulated {scenario}")
    return arrivals


# %%
# Information that arrives in turn
# --------------------------------
# Each row is a dimension of the features, named by the concepts at its two ends. The
# dot is its onset. The cumulative curve levels off soon after the last one.

arrivals = analyse("accumulation")

# %%
# The table says what arrived when. These simulated features have no meaning; with real
# ones, the ends might be animals against tools.

print(arrivals.to_data_frame(n_concepts=2).round(3).to_string(index=False))

# %%
# Where the plateau misleads
# --------------------------
# Here everything has arrived by 120 ms. Yet cumulative windows again beat sliding ones,
# and go on improving for hundreds of milliseconds, because they average noise away.
# Read from the plateau, this brain gathers information for longer than the first. The
# onsets show that it does not.

arrivals = analyse("maintenance")
