"""Responses and noise at the sensors, in units of the noise's standard deviation."""

from dataclasses import dataclass
from functools import cache, partial

import mne
import numpy as np

from .._progress import bar
from . import head
from .stages import (
    BURSTS,
    END,
    N_FACTORS,
    PATCH_RADIUS,
    STAGES,
    Scenario,
    Stage,
    arrival_times,
)

_NOISE_LEVEL = {"grad": 4e-12, "mag": 1.5e-13}  # T/m and T, in a single trial
_SENSOR_NOISE_SHARE = 0.5  # of the noise's variance; the rest comes from the cortex
_NOISE_MEMORY = 0.02  # s, the time constant of the noise's autocorrelation

_AMPLITUDE = 0.28  # of one factor at its peak, as a root mean square over sensors
_EVOKED_AMPLITUDE = 0.8  # of the response that all concepts share, likewise
_EVOKED_DURATION = 0.15  # s
_N_FIELDS = 24  # field patterns that a patch can produce
_OWN_SHARE = 0.3  # of a pattern's variance that is the participant's own
_LATENCY_SPREAD = 0.12  # participants are up to this fraction faster or slower
_GAIN_SPREAD = 0.2  # standard deviation of the log of participants' gains

_UNRELATED_ARRIVALS = np.linspace(0.1, 0.5, len(STAGES))  # s, one in each patch
_FADE_START = 0.55  # s
_SETTLING = 0.23  # s, when patterns stop changing from one moment to the next
_FAST_STATE, _SLOW_STATE = 0.016, 0.4  # s, a pattern's lifetime before and after
_N_STATES = int(_SETTLING / _FAST_STATE + (END - _SETTLING) / _SLOW_STATE) + 2


@dataclass(frozen=True)
class SensorModel:
    """All that trials need of the forward model; small enough to send to workers."""

    scale: np.ndarray  # (n_channels,), the noise level in each channel's unit
    noise_mixing: np.ndarray  # (n_channels, n_channels)
    fields: dict[str, np.ndarray]  # for each stage, (n_channels, _N_FIELDS)


@cache
@bar("Building the head model")
def sensor_model() -> SensorModel:
    """Project the patches and the cortex's background activity to the sensors."""
    forward = mne.convert_forward_solution(
        head.forward_model(head.SPACINGS[0]), force_fixed=True, verbose=False
    )
    kinds = forward["info"].get_channel_types()
    scale = np.array([_NOISE_LEVEL[kind] for kind in kinds])
    gain = forward["sol"]["data"] / scale[:, None]

    background = gain @ gain.T
    background *= (1 - _SENSOR_NOISE_SHARE) / background.diagonal().mean()
    covariance = background + _SENSOR_NOISE_SHARE * np.eye(len(gain))

    fields = {}
    left, right = (hemi["vertno"] for hemi in forward["src"])
    for name, stage in STAGES.items():
        label = head.patch(name, stage.centre, PATCH_RADIUS)
        inside = np.r_[
            np.isin(left, label.lh.vertices), np.isin(right, label.rh.vertices)
        ]
        # Currents in the patch, with the weakly visible ones boosted so that
        # the sensors can tell many patterns apart.
        basis, strengths, _ = np.linalg.svd(gain[:, inside], full_matrices=False)
        field = (basis * np.sqrt(strengths))[:, :_N_FIELDS]
        # The signs of singular vectors depend on the LAPACK build.
        field *= np.sign(field[np.abs(field).argmax(axis=0), np.arange(_N_FIELDS)])
        fields[name] = field * np.sqrt(len(field)) / np.linalg.norm(field)
    mixing = np.linalg.cholesky(covariance).astype(np.float32)
    return SensorModel(scale, mixing, fields)


def draw_responses(
    model: SensorModel,
    times: np.ndarray,
    scenario: Scenario,
    shared: np.random.Generator,
    own: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw one participant's responses, from the group's and their own generator.

    Returns the response to every concept, shape (n_channels, n_times), and that to
    one unit of each factor, shape (n_stages * N_FACTORS, n_channels, n_times).
    """
    draw_patterns = partial(_draw_patterns, shared, own)
    own_times = times / (1 + own.uniform(-_LATENCY_SPREAD, _LATENCY_SPREAD))
    gain = own.lognormal(sigma=_GAIN_SPREAD)
    states = _state_weights(times, scenario)
    evoked = np.zeros((len(model.scale), len(times)))
    responses = []
    for name, stage in STAGES.items():
        field = model.fields[name]
        evoked += np.outer(field @ draw_patterns(_N_FIELDS), _wave(own_times, stage))
        patterns = field @ (draw_patterns(N_FACTORS, _N_FIELDS, _N_STATES) @ states)
        # Equally strong patterns leave the timing to the envelopes alone.
        patterns /= np.sqrt(np.mean(patterns**2, axis=1, keepdims=True))
        arrivals = arrival_times(stage, scenario)
        envelopes = _envelopes(own_times, arrivals, scenario, stage.lingering)
        responses.append(patterns * envelopes[:, None])
    return gain * _EVOKED_AMPLITUDE * evoked, gain * _AMPLITUDE * np.vstack(responses)


def draw_unrelated(
    model: SensorModel,
    times: np.ndarray,
    shared: np.random.Generator,
    own: np.random.Generator,
) -> np.ndarray:
    """Draw bursts in turn, one in each patch, shape (n_stages, n_channels, n_times)."""
    fields = model.fields.values()
    patterns = np.array([f @ _draw_patterns(shared, own, _N_FIELDS) for f in fields])
    patterns *= _AMPLITUDE / np.sqrt(np.mean(patterns**2, axis=1, keepdims=True))
    envelopes = _envelopes(times, _UNRELATED_ARRIVALS, BURSTS, lingering=0.1)
    return patterns[..., None] * envelopes[:, None]


def draw_noise(
    model: SensorModel,
    n_trials: int,
    n_times: int,
    sfreq: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw stationary AR(1) noise, shape (n_trials, n_channels, n_times)."""
    n_channels = len(model.scale)
    memory = float(np.exp(-1 / (sfreq * _NOISE_MEMORY)))
    # Time comes first, so that each step of the recursion is one contiguous block.
    noise = rng.standard_normal((n_times, n_trials * n_channels), dtype=np.float32)
    noise[1:] *= (1 - memory**2) ** 0.5
    for before, now in zip(noise[:-1], noise[1:], strict=True):
        now += memory * before
    noise = noise.reshape(-1, n_channels) @ model.noise_mixing.T
    return noise.reshape(n_times, n_trials, n_channels).transpose(1, 2, 0)


def _draw_patterns(
    shared: np.random.Generator, own: np.random.Generator, *shape: int
) -> np.ndarray:
    patterns = np.sqrt(1 - _OWN_SHARE) * shared.standard_normal(shape)
    return patterns + np.sqrt(_OWN_SHARE) * own.standard_normal(shape)


def _ramp(fraction: np.ndarray) -> np.ndarray:
    """Rise smoothly from 0 to 1 as ``fraction`` does, and stay there."""
    return np.sin(np.pi / 2 * np.clip(fraction, 0, 1)) ** 2


def _wave(times: np.ndarray, stage: Stage) -> np.ndarray:
    """Make a biphasic evoked wave that is over before the patterns settle."""
    phase = np.pi * np.clip((times - stage.onset) / _EVOKED_DURATION, 0, 1)
    return np.sin(2 * phase) * np.sin(phase)


def _envelopes(
    times: np.ndarray, arrivals: np.ndarray, scenario: Scenario, lingering: float
) -> np.ndarray:
    """Give the strength of each factor over time, shape (n_factors, n_times)."""
    age = times - arrivals[:, None]
    level = scenario.peak
    if scenario.decay is not None:
        burst = np.exp(-np.maximum(age - scenario.rise, 0) / scenario.decay)
        level = level * (lingering + (1 - lingering) * burst)
    fade = _ramp((END - times) / (END - _FADE_START))
    return level * _ramp(age / scenario.rise) * fade


def _state_weights(times: np.ndarray, scenario: Scenario) -> np.ndarray:
    """Weigh a factor's successive patterns, shape (_N_STATES, n_times)."""
    clock = np.zeros_like(times)
    if scenario.changing:
        clock += np.clip(times, 0, _SETTLING) / _FAST_STATE
        clock += np.clip(times - _SETTLING, 0, END - _SETTLING) / _SLOW_STATE
    # With sinc weights, patterns a whole lifetime apart are uncorrelated.
    return np.sinc(clock - np.arange(_N_STATES)[:, None])
