"""Names that callers are moving off."""

from .data import ConceptData
from .labels import look_up_categories
from .selection import Selection

__all__ = ["gather_concepts", "look_up_categories"]


def gather_concepts(inst, known=(), **options):  # type: ignore
    """Use Selection.gather."""
    if isinstance(inst, ConceptData):
        return inst.whiten(options.get("noise_cov"))
    return Selection(**options).gather(inst, known)
