"""Parameter text that several docstrings share."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import TypeVar

Documented = TypeVar("Documented")

_SHARED = {
    "axes": """axes : matplotlib.axes.Axes | None
    Where to draw. None makes a new figure.""",
    "show": """show : bool
    Whether to show the figure.""",
    "fig": """fig : matplotlib.figure.Figure
    The figure.""",
    "overwrite": """overwrite : bool
    Whether to replace an existing file.""",
    "level": """alpha : float
    The significance level, after correction.""",
    "threads": """n_jobs : int | None
    The number of threads; results do not depend on it. None is as many as
    NumPy's linear algebra would use.""",
    "verbose": """verbose : bool | str | int | None
    MNE's log level during the call; see :func:`mne.verbose`.""",
}


def fill_doc(**texts: str) -> Callable[[Documented], Documented]:
    """Replace each docstring line ``%(name)s`` by one of ``texts``, or shared text."""

    def expand(match: re.Match[str]) -> str:
        text = (_SHARED | {"options": "%(options)s"} | texts)[match[2]]
        return textwrap.indent(text, match[1])

    def fill(documented: Documented) -> Documented:
        if documented.__doc__:  # None under python -OO
            text = inspect.cleandoc(documented.__doc__)
            documented.__doc__ = re.sub(r"(?m)^( *)%\((\w+)\)s$", expand, text)
        return documented

    return fill
