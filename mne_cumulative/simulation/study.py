"""A simulated picture-viewing study, whose participants are made on demand."""

from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from typing import Literal

import mne
import numpy as np
import pandas as pd

from .._docs import fill_doc
from .._resources import check_memory
from ..features.space import FeatureSpace
from . import head
from .artifacts import add_artifacts
from .signals import (
    SensorModel,
    draw_noise,
    draw_responses,
    draw_unrelated,
    sensor_model,
)
from .stages import PATCH_RADIUS, SCENARIOS, STAGES, arrival_times
from .stimuli import draw_factors, draw_features, name_concepts

_CHUNK_VALUES = 2**20  # trials are made this many values at a time
# Independent random streams. Their numbers fix each seed's data.
_FACTORS, _FEATURES, _GROUP, _PARTICIPANT, _UNRELATED, _ARTIFACTS = range(6)
_REALISTIC_SNR = 0.25  # leaves the gain of 2 to 10% that real recordings give
_PARTICIPANT_DOC = """participant : int | str
    The participant's index or name."""


@dataclass(frozen=True, repr=False, eq=False)
class SimulatedStudy:
    """A simulated MEG study with a known ground truth.

    Make one with :func:`simulate_study`. It holds a seed and no trials, so it is
    cheap to keep and to send to other processes.

    Attributes
    ----------
    participants : list of str
        The participants' names: ``"sub-01"``, ``"sub-02"`` and so on.
    categories : dict
        The category of each concept.
    n_repeats : int
        The number of trials of each concept.
    scenario : str
        How information comes and goes; see :func:`simulate_study`.
    sfreq : float
        The sampling rate, in Hz.
    times : ndarray, shape (n_times,)
        The times of the samples, in seconds.
    snr : float
        The relative amplitude of the activity that differs between concepts.
    unrelated : float
        The relative amplitude of the activity that no feature space describes.
    realistic : bool
        Whether the signal is weak and the trials have artifacts.
    spacing : str
        The spacing of the source space.
    seed : int
        The number from which everything random derives.
    """

    participants: list[str]
    categories: dict[str, str]
    n_repeats: int
    scenario: str
    sfreq: float
    times: np.ndarray
    snr: float
    unrelated: float
    realistic: bool
    spacing: str
    seed: int
    _sensors: SensorModel

    def __repr__(self) -> str:
        sizes = len(self.participants), len(self.concepts), self.n_repeats
        return (
            f"<SimulatedStudy | {self.scenario}, participants x concepts x trials: "
            f"{' x '.join(map(str, sizes))}>"
        )

    def __getstate__(self) -> dict[str, object]:
        # Cached properties are large, and are made again where they are needed.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def concepts(self) -> list[str]:
        """The concepts' names, sorted."""
        return list(self.categories)

    @cached_property
    def features(self) -> dict[str, FeatureSpace]:
        """The simulated feature spaces V1, V2, V4, IT and semantic.

        The visual ones have three exemplars of each concept.
        """
        return draw_features(self._factors, self.categories, self._rng(_FEATURES))

    @property
    def truth(self) -> pd.DataFrame:
        """When each feature space's information starts and is complete.

        One row a feature space, with the columns ``onset`` and ``complete`` in
        seconds, for a participant of average speed; NaN if there is no information.
        """
        scenario = SCENARIOS[self.scenario]
        arrivals = np.array([arrival_times(s, scenario) for s in STAGES.values()])
        if not np.any(self.snr * scenario.peak):
            arrivals[:] = np.nan
        return pd.DataFrame(
            {"onset": arrivals[:, 0], "complete": arrivals[:, -1] + scenario.rise},
            index=pd.Index(STAGES, name="model"),
        )

    @cached_property
    def src(self) -> mne.SourceSpaces:
        """The template's source space, without geodesic distances."""
        return head.source_space(self.spacing).copy()

    @cached_property
    def forward(self) -> mne.Forward:
        """The forward model, which all participants share."""
        return head.forward_model(self.spacing).copy()

    @cached_property
    def patches(self) -> dict[str, mne.BiHemiLabel]:
        """The cortex that carries each feature space."""
        return {
            name: head.patch(name, stage.centre, PATCH_RADIUS)
            for name, stage in STAGES.items()
        }

    @cached_property
    def medial_wall(self) -> mne.BiHemiLabel:
        """An approximate medial wall: where the cortex is thinner than 1 mm."""
        return head.medial_wall()

    @fill_doc(participant=_PARTICIPANT_DOC)
    def epochs(self, participant: int | str = 0) -> mne.EpochsArray:
        """Make a participant's trials; every call gives the same ones.

        Parameters
        ----------
        %(participant)s

        Returns
        -------
        epochs : instance of mne.EpochsArray
            The 306 MEG channels and a stim channel, with trials in random order.
            Events are named after concepts, and the metadata have the columns
            ``concept`` and ``category``. No baseline has been subtracted.
        """
        index = self._index(participant)
        rng = self._rng(_PARTICIPANT, index)
        info = head.make_info(self.sfreq)
        n_concepts, n_times = len(self.categories), len(self.times)
        n_trials = n_concepts * self.n_repeats
        check_memory(
            8 * n_trials * info["nchan"] * n_times,
            "One simulated participant",
            "Lower n_concepts, n_repeats or sfreq.",
        )
        evoked, factors, responses = self._draw_signal(index, rng)
        shown = rng.permutation(n_trials) % n_concepts

        data = np.zeros((n_trials, info["nchan"], n_times))
        step = max(1, _CHUNK_VALUES // evoked.size)
        for start in range(0, n_trials, step):
            chunk = slice(start, start + step)
            trials = np.tensordot(factors[shown[chunk]], responses, axes=1)
            trials += evoked
            trials += draw_noise(self._sensors, len(trials), n_times, self.sfreq, rng)
            np.multiply(trials, self._sensors.scale[:, None], out=data[chunk, :-1])
        if self.realistic:
            own = self._rng(_ARTIFACTS, index)
            add_artifacts(data[:, :-1], self._sensors.scale, info, self.times, own)
        data[:, -1, self.times == 0] = shown[:, None] + 1

        onsets = np.arange(1, n_trials + 1) * (n_times + round(self.sfreq))
        metadata = pd.DataFrame(
            self.categories.items(), columns=["concept", "category"]
        )
        return mne.EpochsArray(
            data,
            info,
            events=np.column_stack([onsets, np.zeros_like(shown), shown + 1]),
            tmin=self.times[0],
            event_id={name: code for code, name in enumerate(self.categories, 1)},
            metadata=metadata.iloc[shown].reset_index(drop=True),
            verbose=False,
        )

    @fill_doc(participant=_PARTICIPANT_DOC)
    def inverse_operator(
        self, participant: int | str = 0
    ) -> mne.minimum_norm.InverseOperator:
        """Make a participant's inverse operator with the paper's settings.

        These are ``loose=0.3``, ``depth=0.8`` and a noise covariance from the
        200 ms before the stimulus.

        Parameters
        ----------
        %(participant)s

        Returns
        -------
        inverse : instance of mne.minimum_norm.InverseOperator
            The operator for all MEG channels.
        """
        if self.times[0] >= 0:
            raise ValueError(
                "The noise covariance needs samples before the stimulus: simulate "
                "the study with tmin < 0."
            )
        epochs = self.epochs(participant)
        before = (self.times >= -0.2) & (self.times < 0)
        noise = epochs.get_data(copy=False)[:, :-1, before]
        # The noise has zero mean. Shrinking keeps few trials' estimate of full rank.
        samples = noise.transpose(1, 0, 2).reshape(noise.shape[1], -1)
        n_channels, n_samples = samples.shape
        products = samples @ samples.T / n_samples
        shrinkage = n_channels / (n_channels + n_samples)
        products += shrinkage * (np.diag(products.diagonal()) - products)
        covariance = mne.Covariance(
            products, epochs.ch_names[:-1], [], [], n_samples, verbose=False
        )
        return mne.minimum_norm.make_inverse_operator(
            epochs.info,
            head.forward_model(self.spacing),
            covariance,
            loose=0.3,
            depth=0.8,
            rank="full",
            verbose=False,
        )

    @fill_doc(participant=_PARTICIPANT_DOC)
    def morph(self, participant: int | str = 0) -> mne.SourceMorph:
        """Make the morph from a participant's source estimates to :attr:`src`.

        Simulated participants have the template's anatomy, so it changes no value.

        Parameters
        ----------
        %(participant)s

        Returns
        -------
        morph : instance of mne.SourceMorph
            The morph.
        """
        self._index(participant)
        return head.morph_to_template(self.spacing)

    def _draw_signal(
        self, index: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the common response, the concepts' factors and each one's response."""
        sensors, scenario = self._sensors, SCENARIOS[self.scenario]
        evoked, responses = draw_responses(
            sensors, self.times, scenario, self._rng(_GROUP), rng
        )
        factors = np.hstack(list(self._factors.values()))
        if self.unrelated:
            shared, own = self._rng(_UNRELATED), self._rng(_UNRELATED, index)
            extra = draw_unrelated(sensors, self.times, shared, own)
            values = shared.standard_normal((len(factors), len(extra)))
            factors = np.hstack([factors, self.unrelated * values])
            responses = np.vstack([responses, extra])
        snr = self.snr * (_REALISTIC_SNR if self.realistic else 1)
        return evoked, snr * factors, responses

    @cached_property
    def _factors(self) -> dict[str, np.ndarray]:
        return draw_factors(self.categories, self._rng(_FACTORS))

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(
            np.random.SeedSequence(self.seed, spawn_key=stream)
        )

    def _index(self, participant: int | str) -> int:
        names = self.participants
        if participant in names:
            return names.index(str(participant))
        if isinstance(participant, Integral) and -len(names) <= participant < len(
            names
        ):
            return int(participant) % len(names)
        raise ValueError(
            f"participant must be an index below {len(names)} or a name from "
            f"{names[0]!r} to {names[-1]!r}, got {participant!r}."
        )


@mne.verbose
@fill_doc()
def simulate_study(
    n_participants: int = 1,
    *,
    n_concepts: int = 60,
    n_repeats: int = 6,
    scenario: str = "accumulation",
    sfreq: float = 100.0,
    tmin: float = -0.2,
    tmax: float = 1.0,
    snr: float = 1.0,
    unrelated: float = 0.0,
    realistic: bool = False,
    spacing: Literal["ico3", "ico4"] = "ico4",
    rng: int | np.random.Generator | None = None,
    verbose: bool | str | int | None = None,
) -> SimulatedStudy:
    """Simulate an MEG study in which people look at pictures of concepts.

    Five patches of the template cortex each carry one feature space, at
    successively later times. Their activity and the cortex's background noise
    reach Vectorview sensors through a BEM forward model. Nothing is downloaded.

    Parameters
    ----------
    n_participants : int
        The number of participants. They differ in latency, gain and topography.
        Adding participants does not change the earlier ones.
    n_concepts : int
        The number of concepts. The first 60 are English nouns, and further ones
        are numbered. They fall in 7 categories.
    n_repeats : int
        The number of trials of each concept.
    scenario : str
        How each feature space's five pieces of information come and go. They arrive
        in turn in:

        - ``"accumulation"``: each in a burst, in patterns that change.
        - ``"held_accumulation"``: each is then held in a fixed pattern.

        They arrive all at once in:

        - ``"maintenance"``: held in fixed patterns.
        - ``"changing"``: held in patterns that change.
        - ``"unequal"``: held, the strongest with three times the weakest's amplitude.
        - ``"growing"``: growing together for 300 ms.
        - ``"fading"``: fading at different rates.

        With ``"none"``, the brain carries none of them.
    sfreq : float
        The sampling rate, in Hz.
    tmin, tmax : float
        The times of the first and last samples, in seconds.
    snr : float
        Scales the amplitude of the activity that differs between concepts. At 1,
        decoding looks much as in Ghazaryan et al. (2023).
    unrelated : float
        Adds activity that differs between concepts, alike in all participants, but
        that no feature space describes: five bursts in turn from 100 to 500 ms. At 1
        they are as strong as those of ``"accumulation"``; ``snr`` scales them too.
    realistic : bool
        Whether to make the signal as weak as in real recordings, and to add blinks,
        drifts, noisy sensors and a few trials with huge jumps.
    spacing : "ico4" | "ico3"
        The source space of the study's ``src``, ``forward`` and inverse operators:
        5124 or 1284 sources. The trials do not depend on it.
    rng : int | numpy.random.Generator | None
        The seed or generator. None gives another study on each call.
    %(verbose)s

    Returns
    -------
    study : instance of SimulatedStudy
        The study, which makes a participant's Epochs when asked.

    Examples
    --------
    >>> study = simulate_study(rng=0)  # doctest: +SKIP
    >>> epochs, features = study.epochs(), study.features["V1"]  # doctest: +SKIP
    """
    _check_count("n_participants", n_participants, 1)
    _check_count("n_concepts", n_concepts, 2)
    _check_count("n_repeats", n_repeats, 1)
    _check_choice("scenario", scenario, tuple(SCENARIOS))
    _check_choice("spacing", spacing, head.SPACINGS)
    if not 0 < sfreq < np.inf:
        raise ValueError(f"sfreq must be positive and finite, got {sfreq}.")
    for name, value in dict(snr=snr, unrelated=unrelated).items():
        if not 0 <= value < np.inf:
            raise ValueError(f"{name} must be finite and not negative, got {value}.")
    if not -np.inf < tmin < tmax < np.inf:
        raise ValueError(f"tmin ({tmin}) must come before tmax ({tmax}), both finite.")
    study = SimulatedStudy(
        participants=[f"sub-{index + 1:02d}" for index in range(n_participants)],
        categories=name_concepts(n_concepts),
        n_repeats=n_repeats,
        scenario=scenario,
        sfreq=float(sfreq),
        times=np.arange(round(tmin * sfreq), round(tmax * sfreq) + 1) / sfreq,
        snr=float(snr),
        unrelated=float(unrelated),
        realistic=bool(realistic),
        spacing=spacing,
        seed=int(np.random.default_rng(rng).integers(2**63)),
        _sensors=sensor_model(),
    )
    mne.utils.logger.info("Simulated %s", study)
    return study


def _check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be an integer, at least {least}, got {value!r}.")


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, got {value!r}.")
