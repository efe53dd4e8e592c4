"""Decoding results as the nested dicts that their files hold."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from .curves import Contrast, InformationTest, WindowResult

FORMAT_VERSION = 2


def to_content(value: object) -> Any:
    """Turn results, at any depth, into dicts of their attributes."""
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, dict):
        return {key: to_content(item) for key, item in value.items()}
    return value


def from_content(content: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of a `DecodingResult`, from any version's content."""
    for kind, window in content["windows"].items():
        # Version 1 has no information tests or checks, and one baseline for all kinds.
        window.setdefault("baseline", content["baseline"])
        if window.get("information"):
            window["information"] = InformationTest(**window["information"])
        content["windows"][kind] = WindowResult(**window)
    for group, cls in (("contrasts", Contrast), ("checks", InformationTest)):
        content[group] = {k: cls(**v) for k, v in content.get(group, {}).items()}
    ends = np.cumsum(content.pop("fold_sizes"))
    content["folds"] = np.split(content["folds"], ends[:-1])
    # The settings that version 1 had no choice of.
    earlier: dict[str, object] = dict(
        reject=None, refit=True, denoise=False, paper=False, confounds=[]
    )
    content["settings"] = earlier | content["settings"]
    return content
