"""What real recordings hold besides brain activity. Sizes are in units of the noise."""

import mne
import numpy as np

_BLINK_SHARE, _BLINK_SIZE, _BLINK_WIDTH = 0.1, 15.0, 0.06  # of trials; peak; s
_EYES, _BLINK_REACH = (0.0, 0.1, -0.04), 0.06  # m, in the helmet's coordinates
_DRIFT = 0.5  # standard deviation of a trial's offset, and of its change in a second
_N_NOISY, _NOISY_SIZE = 3, 5.0  # sensors
_JUMP_SHARE, _JUMP_SIZE = 0.005, 100.0  # of trials, and at least one


def add_artifacts(
    trials: np.ndarray,
    scale: np.ndarray,
    info: mne.Info,
    times: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Add drifts, blinks, noisy sensors and jumps to trials, in place.

    ``trials`` is (n_trials, n_channels, n_times), and ``scale`` each channel's noise
    level. No artifact depends on the concept.
    """
    n_trials, n_channels, _ = trials.shape
    unit = scale[:, None]
    places = np.array([channel["loc"][:3] for channel in info["chs"][:n_channels]])
    blink = np.exp(-((np.linalg.norm(places - _EYES, axis=1) / _BLINK_REACH) ** 2))
    blink *= _BLINK_SIZE / blink.max() * np.sign(places[:, 0])
    noisy = rng.choice(n_channels, _N_NOISY, replace=False)
    n_jumps = max(1, round(_JUMP_SHARE * n_trials))
    jumps = rng.choice(n_trials, n_jumps, replace=False)

    for number, trial in enumerate(trials):
        offset, slope = _DRIFT * rng.standard_normal((2, n_channels, 1))
        artifact = offset + slope * times
        artifact[noisy] += _NOISY_SIZE * rng.standard_normal((_N_NOISY, len(times)))
        moment = rng.uniform(times[0], times[-1])
        if rng.random() < _BLINK_SHARE:
            artifact += np.outer(
                blink, np.exp(-(((times - moment) / _BLINK_WIDTH) ** 2))
            )
        if number in jumps:
            step = np.sign(times - moment)
            artifact += np.outer(_JUMP_SIZE * rng.standard_normal(n_channels), step)
        trial += unit * artifact
