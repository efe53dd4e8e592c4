"""A study of a target: each participant's single trials, decoded on their own."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

import mne

from .._options import describe
from .._progress import bar, part
from ..decoding import (
    NOT_FOR_TRIALS,
    DecodingResult,
    Settings,
    TrialSettings,
    check_target,
    decode_target,
    read_decoding,
)
from ..inputs import ConceptData, Recording
from .loading import Source, blaming, load, load_epochs
from .participants import NoiseCovs, Participants, check_times, list_sources
from .store import Job, Store, result_file

_NO_MEAN = dict(
    grand_average={},
    no_grand_average="Single trials cannot be averaged over participants.",
)


def target_options(**options: Any) -> dict[str, Any]:
    """Drop the defaults of `Settings`, so that those of `TrialSettings` apply."""
    known = {each.name for each in fields(TrialSettings)} - set(NOT_FOR_TRIALS)
    for each in fields(Settings):
        if describe(options.get(each.name, each.default)) == describe(each.default):
            options.pop(each.name, None)
        elif each.name not in known:
            flag = each.metadata["flag"].get("name", each.name.replace("_", "-"))
            raise ValueError(
                f"{each.name} (--{flag}) goes with features, not a target."
            )
    return options


class Targets:
    """One job a participant, which reads their trials again to spare memory."""

    def __init__(
        self, participants: Participants, noise_cov: NoiseCovs, settings: TrialSettings
    ) -> None:
        sources, outlines, keys = list_sources(participants, noise_cov), {}, {}
        with bar("Reading"):
            for name, source in sources.items():
                with part(1 / len(sources)), blaming(name):
                    data = _gather(*source, settings)
                keys[name] = data.key()
                outlines[name] = replace(
                    data, data=data.data[:, :1].copy(), before=None
                )
        check_times(outlines)
        settings = settings.settled(list(outlines.values()))
        model, self.jobs = str(settings.name("target")), {}
        for name, outline in outlines.items():
            with blaming(name):
                check_target(outline, settings)
            file = result_file(name, f"decoding-{model}", keys[name], settings.key())
            compute = partial(_decode, *sources[name])
            self.jobs[name] = Job(compute, {model: settings}, {model: file})

    def files(self) -> dict[str, Any]:
        """Return this part of the study's index."""
        return _NO_MEAN | dict(participants={k: j.files for k, j in self.jobs.items()})

    def run(self, store: Store, n_jobs: int | None) -> dict[str, Any]:
        """Return this part of the group result's fields."""
        results = store.run(self.jobs, read_decoding, "Decoding", n_jobs)
        return _NO_MEAN | dict(participants=results)


def _gather(
    source: Source[Recording],
    cov: Source[mne.Covariance] | None,
    settings: TrialSettings,
) -> ConceptData:
    return settings.gather(load_epochs(source)).whiten(load(cov, mne.read_cov))


def _decode(
    source: Source[Recording],
    cov: Source[mne.Covariance] | None,
    models: Mapping[str, TrialSettings],
) -> dict[str, DecodingResult]:
    ((model, settings),) = models.items()
    with mne.use_log_level("ERROR"):
        with part(0):
            data = _gather(source, cov, settings)
        return {model: decode_target(data, settings)}
