"""What a result records about the software that made it."""

import platform
from functools import cache
from importlib.metadata import version

_PACKAGES = ("mne-cumulative", "mne", "numpy", "scipy", "scikit-learn")


@cache
def _installed() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that compute results."""
    return {"python": platform.python_version(), **_installed()}
