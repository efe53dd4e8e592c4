"""Import optional dependencies."""

import importlib
from typing import Any


def import_extra(package: str, purpose: str = "This") -> Any:
    """Import a package, or say how to install it."""
    try:
        return importlib.import_module(package.replace("-", "_"))
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{purpose} needs {package}. Run: pip install {package}"
        ) from error
