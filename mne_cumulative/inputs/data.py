"""The data of an analysis: one binned response a concept."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import joblib
import mne
import numpy as np

from .labels import Labels, resolve_labels, unique_labels
from .trials import find_channels
from .whitening import make_whitener


@dataclass(frozen=True)
class ConceptData:
    """Binned responses, averaged over each concept's trials."""

    data: np.ndarray  # (n_concepts, n_channels, n_bins)
    concepts: np.ndarray
    times: np.ndarray  # each bin's end
    bin_width: float
    counts: np.ndarray  # trials a concept
    ch_names: list[str]
    info: mne.Info | None = None
    vertices: list[np.ndarray] | None = None
    subject: str | None = None  # whose anatomy the vertices are in
    categories: np.ndarray | None = None
    whitened: bool = False
    excluded_trials: tuple[int, ...] = ()  # left out for their size
    excluded_concepts: tuple[str, ...] = ()  # which had no other trials
    # (n_concepts, n_channels, n_channels): the covariance of the noise in a concept's
    # average, summed over bins; zero for a concept without repeats.
    noise: np.ndarray | None = None
    confounds: np.ndarray | None = None  # (n_concepts, n_confounds)
    confound_names: tuple[str, ...] = ()
    # For the checks: the bins before the stimulus, shaped as ``data``, and each trial's
    # row (or -1) in the order of recording.
    before: np.ndarray | None = None
    sequence: np.ndarray | None = None

    def key(self) -> str:
        """Return a digest of all that results can depend on."""
        names = [each.name for each in fields(self) if each.name != "info"]
        return joblib.hash([getattr(self, name) for name in names])

    def take(self, rows: np.ndarray) -> Self:
        """Keep the concepts in ``rows``, in that order."""
        by_concept = (
            "data",
            "concepts",
            "counts",
            "categories",
            "noise",
            "confounds",
            "before",
        )
        position = np.full(len(self.concepts) + 1, -1)
        position[rows] = np.arange(len(rows))
        return replace(
            self,
            sequence=None if self.sequence is None else position[self.sequence],
            **{
                name: values[rows]
                for name in by_concept
                if (values := getattr(self, name)) is not None
            },
        )

    def merge_tags(self, known: Labels) -> Self:
        """Average rows such as "run1/dog" and "run2/dog", as if ``known`` before."""
        concepts, rows = unique_labels(resolve_labels(self.concepts.tolist(), known))
        weights = (rows == np.arange(len(concepts))[:, None]) * self.counts
        counts = weights.sum(axis=1)
        weights = weights / counts[:, None]
        return replace(
            self.take(weights.argmax(axis=1)),
            data=np.tensordot(weights, self.data, 1),
            concepts=concepts,
            counts=counts,
            confounds=None if self.confounds is None else weights @ self.confounds,
            noise=None,
            before=None,
            sequence=None,
        )

    def pick(self, ch_names: Sequence[str]) -> Self:
        """Keep the named channels, in that order."""
        if list(ch_names) == self.ch_names:
            return self
        rows = find_channels(ch_names, self.ch_names)
        return replace(
            self,
            data=self.data[:, rows],
            before=None if self.before is None else self.before[:, rows],
            noise=None if self.noise is None else self.noise[:, rows[:, None], rows],
            ch_names=list(ch_names),
            info=self.info and mne.pick_info(self.info, rows, verbose=False),
            vertices=None,
        )

    def whiten(self, noise_cov: mne.Covariance | None) -> Self:
        """Whiten across channels, staying in channel space."""
        if noise_cov is None:
            return self
        whitener = make_whitener(noise_cov, self.info)
        return replace(
            self,
            data=whitener @ self.data,
            noise=None if self.noise is None else whitener @ self.noise @ whitener.T,
            before=None if self.before is None else whitener @ self.before,
            whitened=True,
        )
