"""Cumulative zero-shot decoding and RSA for MNE-Python."""

from importlib.metadata import version

import lazy_loader

__version__ = version("mne-cumulative")
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
