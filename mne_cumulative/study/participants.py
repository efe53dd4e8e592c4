"""Participants' data: reading them, checking that they are alike, and their mean."""

import re
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

import mne
import numpy as np
import pandas as pd

from .._progress import bar, part
from ..arrivals import filter_noise
from ..features import FeatureSpace
from ..inputs import (
    ConceptData,
    Recording,
    Selection,
    as_labels,
    list_labels,
    match_labels,
    same_times,
)
from .loading import (
    ByParticipant,
    Source,
    blaming,
    for_each,
    load,
    load_epochs,
    name_participants,
)

Name = TypeVar("Name")
Participants: TypeAlias = ByParticipant[Source[Recording]]
NoiseCovs: TypeAlias = (
    Source[mne.Covariance] | Mapping[str, Source[mne.Covariance]] | None
)

# Heads, and one trial against a hundred, differ by up to about 10; units by 1000.
_MAX_SCALE_RATIO = 30


class Gathered(NamedTuple):
    """Each participant's data, with the concepts spelt and ordered alike."""

    data: dict[str, ConceptData]
    sensors: dict[str, ConceptData]  # for RSA: all good channels, not whitened
    filtered: dict[str, ConceptData]  # for arrivals


def list_sources(
    participants: Participants, noise_cov: NoiseCovs
) -> dict[str, tuple[Source[Recording], Source[mne.Covariance] | None]]:
    """Return each participant's recording and noise covariance, not loaded yet."""
    sources = name_participants(participants)
    if isinstance(noise_cov, Mapping) and not isinstance(noise_cov, mne.Covariance):
        covs = for_each(noise_cov, list(sources), "noise_cov")
    else:
        covs = dict.fromkeys(sources, noise_cov)
    return {name: (source, covs[name]) for name, source in sources.items()}


@bar("Reading")
def gather_participants(
    participants: Participants,
    spaces: Mapping[Name, FeatureSpace],
    selection: Selection,
    noise_cov: NoiseCovs = None,
    *,
    keep_noise: bool = False,
    rsa: bool = False,
    arrivals: bool = False,
) -> Gathered:
    """Read everyone, with one participant's trials in memory at a time."""
    sources = list_sources(participants, noise_cov)
    known = [label for space in spaces.values() for label in space.labels]
    data, sensors, filtered = found = Gathered({}, {}, {})
    for name in sources:
        # A lone recording that was given no name needs none in an error.
        alone = len(sources) == 1 and not isinstance(participants, Mapping)
        with part(1 / len(sources)), nullcontext() if alone else blaming(name):
            source, cov = sources[name]
            cov, recording = load(cov, mne.read_cov), load_epochs(source)
            picked = selection.gather(recording, known, noise=keep_noise or arrivals)
            if rsa and selection.picks is None:
                sensors[name] = replace(picked, noise=None)
            elif rsa:
                sensors[name] = replace(selection, picks=None).gather(recording, known)
            del recording
            for space in spaces.values():
                match_labels(picked.concepts, space.labels)
            whitened = picked.whiten(cov)
            if arrivals:
                filtered[name] = filter_noise(whitened)
            data[name] = whitened if keep_noise else replace(whitened, noise=None)
    check_times(data)
    first = next(iter(spaces.values()))
    return Gathered(*(_align(each, first) for each in found))


def _align(
    data: Mapping[str, ConceptData], features: FeatureSpace
) -> dict[str, ConceptData]:
    spelling: dict[int, object] = {}
    aligned = {}
    for name, one in data.items():
        ids = match_labels(one.concepts, features.labels)
        labels = [
            spelling.setdefault(*pair) for pair in zip(ids, one.concepts, strict=True)
        ]
        aligned[name] = replace(one, concepts=as_labels(labels)).take(np.argsort(ids))
    return aligned


def check_times(data: Mapping[str, ConceptData]) -> None:
    """Refuse participants whose windows differ."""
    first = next(iter(data.values()))
    for name, one in data.items():
        if not same_times(one.times, first.times):
            raise ValueError(
                f"Participant {name!r}: The windows end from {one.times[0]:g} to "
                f"{one.times[-1]:g} s, and the first one's from {first.times[0]:g} to "
                f"{first.times[-1]:g} s. Set tmin and tmax to what all cover."
            )


def check_alike(data: Mapping[str, ConceptData]) -> None:
    """Refuse recordings that cannot be averaged."""
    _check_channels(data)
    _check_scales(data)


def _check_channels(data: Mapping[str, ConceptData]) -> None:
    """Refuse channel sets that differ by more than bad channels explain."""
    sets = {name: set(one.ch_names) for name, one in data.items()}
    typical = max(sets, key=lambda n: sum(len(sets[n] & s) for s in sets.values()))
    usual = sets[typical]
    for name, own in sets.items():
        extra, lacking = sorted(own - usual), sorted(usual - own)
        respelt = set(map(_bare, extra)) & set(map(_bare, lacking))
        if respelt or 2 * len(own & usual) < min(len(own), len(usual)):
            raise ValueError(
                f"Participant {name!r} has the channels {list_labels(extra, 3)}, where "
                f"{typical!r} has {list_labels(lacking, 3)}. A grand average needs the "
                "same sensors under the same names: see mne.rename_channels. For "
                "other sensors, call decode for each and then combine_results."
            )


def _bare(ch_name: str) -> str:
    """Drop what differs between spellings, as in "EEG 001" and "eeg1"."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]", "", ch_name.casefold()))


def _check_scales(data: Mapping[str, ConceptData]) -> None:
    """Refuse a participant who would swamp the grand average, or vanish in it."""
    sizes: dict[str, dict[str, float]] = {}
    for name, one in data.items():
        spread = np.sqrt(one.data.var(axis=0).mean(axis=1))
        types = np.array(
            one.info.get_channel_types() if one.info else ["source"] * len(spread)
        )
        for ch_type in np.unique(types[spread > 0]):
            varying = spread[(types == ch_type) & (spread > 0)]
            sizes.setdefault(ch_type, {})[name] = float(np.median(varying))
    for ch_type, size in sizes.items():
        typical = sorted(size, key=size.__getitem__)[(len(size) - 1) // 2]
        for name in size:
            ratio = size[name] / size[typical]
            if not 1 / _MAX_SCALE_RATIO < ratio < _MAX_SCALE_RATIO:
                raise ValueError(
                    f"The {ch_type} data of participant {name!r} are {ratio:.2g} times "
                    f"the scale of those of {typical!r}. Are they in other units, such "
                    "as microvolts for volts? A grand average needs one unit."
                )


def keep_common_concepts(data: Mapping[str, ConceptData]) -> list[ConceptData]:
    """Return each participant's data for the concepts that all have, if enough."""
    common = set.intersection(*(set(one.concepts.tolist()) for one in data.values()))
    usual = np.median([len(one.concepts) for one in data.values()])
    # Fewer would be a study of other stimuli than the participants' own results.
    if len(common) < max(usual / 3, min(10, 0.75 * usual)):
        fewest = min(data, key=lambda name: len(data[name].concepts))
        n_fewest = len(data[fewest].concepts)
        raise ValueError(
            f"The participants share too few concepts: {len(common)}, of about "
            f"{usual:.0f} each"
            + (f" ({fewest} has {n_fewest})." if n_fewest < usual else ".")
        )
    return [
        one.take(np.flatnonzero([label in common for label in one.concepts.tolist()]))
        for one in data.values()
    ]


def grand_average(data: Mapping[str, ConceptData]) -> ConceptData:
    """Average the common concepts; each channel over those in whom it is good.

    A concept that some lack is left out, as its average would stand out by whose
    heads went into it.
    """
    if len(data) == 1:
        return next(iter(data.values()))
    parts = keep_common_concepts(data)
    names = list(dict.fromkeys(name for one in parts for name in one.ch_names))
    position = {name: row for row, name in enumerate(names)}
    rows = [np.array([position[name] for name in one.ch_names]) for one in parts]
    share = 1 / np.bincount(np.concatenate(rows))[:, np.newaxis]
    first, confounds = parts[0], mean_confounds(parts)

    def mean(arrays: list[np.ndarray | None]) -> np.ndarray | None:
        known = [array for array in arrays if array is not None]
        if len(known) < len(parts) or len({array.shape[2] for array in known}) > 1:
            return None
        sums = np.zeros((len(first.concepts), len(names), known[0].shape[2]))
        for own, array in zip(rows, known, strict=True):
            sums[:, own] += array
        return share * sums

    noise = None
    noises = [one.noise for one in parts if one.noise is not None]
    if len(noises) == len(parts):
        # People's noise is independent, so its covariances add.
        noise = np.zeros((len(first.concepts), len(names), len(names)))
        for own, covariances in zip(rows, noises, strict=True):
            noise[:, own[:, np.newaxis], own] += covariances
        noise *= share * share.T
    return replace(
        first,
        data=np.asarray(mean([one.data for one in parts])),
        before=mean([one.before for one in parts]),
        noise=noise,
        counts=np.sum([one.counts for one in parts], axis=0),
        ch_names=names,
        confounds=None if confounds.empty else confounds.to_numpy(),
        confound_names=tuple(confounds),
        info=None,
        sequence=None,
        excluded_trials=(),
        excluded_concepts=(),
    )


def mean_confounds(data: Iterable[ConceptData]) -> pd.DataFrame:
    """Return each concept's confounds, averaged over those who have the concept."""
    tables = [
        pd.DataFrame(one.confounds, one.concepts, one.confound_names) for one in data
    ]
    # A participant has no column for a category that they never saw.
    return pd.concat(tables).astype(float).fillna(0).groupby(level=0, sort=False).mean()
