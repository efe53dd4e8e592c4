"""Words for where a feature space came from."""

from collections.abc import Mapping

POOLINGS = {
    "mean": "averaged over tokens or positions",
    "cls": "at the class token",
    "last": "at the last token",
    "none": "without pooling",
}


def describe_origin(origin: Mapping[str, str]) -> str:
    """Cite a space's ``origin`` in a methods paragraph; "" if it names no model."""
    if "model" not in origin:
        return ""
    text = origin["model"]
    if revision := origin.get("revision"):
        text += f" (revision {revision[:16]})"
    if layer := origin.get("layer"):
        text = f"{'the last layer' if layer == 'last' else f'layer {layer}'} of {text}"
    count = origin.get("pass")
    in_pass = count and f"in recurrent pass {count}, counted from 0"
    return ", ".join(
        filter(None, [text, in_pass, POOLINGS.get(origin.get("pooling", ""))])
    )
