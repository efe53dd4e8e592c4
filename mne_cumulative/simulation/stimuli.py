"""Concepts, the factors that describe them, and feature spaces made of these."""

import numpy as np

from ..features.space import FeatureSpace
from .stages import N_FACTORS, STAGES

_NOUNS = {
    "animal": "bear camel dog duck fox frog horse owl rabbit",
    "body part": "ear elbow eye foot hand knee mouth nose thumb",
    "building": "barn castle church factory hut lighthouse mill school tower",
    "human": "baker child clown doctor farmer judge king pilot sailor",
    "nature": "cave cloud desert forest island lake moon river volcano",
    "tool": "axe broom comb hammer key ladder pencil saw spoon",
    "vehicle": "bicycle boat bus helicopter tractor train",
}
_N_EXEMPLARS = 3
_N_UNITS = 128
_N_SEMANTIC_DIMENSIONS = 300
_INHERITED = 0.3  # correlation of a stage's factors with those of the stage before
_EXEMPLAR_SPREAD = 0.5  # of the pictures of one concept, relative to the factors
_UNEXPLAINED = 0.7  # of the features' part that the brain does not carry, likewise


def name_concepts(n_concepts: int) -> dict[str, str]:
    """Map concepts, sorted, to categories that are as even as the nouns allow."""
    nouns = sorted(
        (rank, category, noun)
        for category, words in _NOUNS.items()
        for rank, noun in enumerate(words.split())
    )
    named = {noun: category for _, category, noun in nouns[:n_concepts]}
    categories = list(_NOUNS)
    for index in range(len(named), n_concepts):
        name = f"concept-{index + 1:0{len(str(n_concepts))}d}"
        named[name] = categories[index % len(categories)]
    return dict(sorted(named.items()))


def draw_factors(
    categories: dict[str, str], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Draw each stage's factors, shape (n_concepts, N_FACTORS), of variance one."""
    names, members = np.unique(list(categories.values()), return_inverse=True)
    shares = np.repeat([stage.category_share for stage in STAGES.values()], N_FACTORS)
    prototypes = rng.standard_normal((len(names), len(shares)))
    own = rng.standard_normal((len(members), len(shares)))
    values = _blend(prototypes[members], own, shares)
    # Remove chance correlations, through which one stage would give another away.
    left, _, right = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    rank = len(members) - 1
    blocks = np.split(left[:, :rank] @ right[:rank], len(STAGES), axis=1)
    factors, values = {}, blocks[0]
    for name, block in zip(STAGES, blocks, strict=True):
        values = _blend(values, block, _INHERITED**2)
        factors[name] = values / values.std(axis=0)
    return factors


def draw_features(
    factors: dict[str, np.ndarray], categories: dict[str, str], rng: np.random.Generator
) -> dict[str, FeatureSpace]:
    """Spread each stage's factors over the many noisy dimensions of a model."""
    features = {}
    for name, values in factors.items():
        visual = name != "semantic"
        concepts = list(categories)
        if visual:
            concepts = np.repeat(concepts, _N_EXEMPLARS).tolist()
            values = np.repeat(values, _N_EXEMPLARS, axis=0)
            values += _EXEMPLAR_SPREAD * rng.standard_normal(values.shape)
        n_dimensions = _N_UNITS if visual else _N_SEMANTIC_DIMENSIONS
        loadings = np.linalg.qr(rng.standard_normal((n_dimensions, N_FACTORS)))[0].T
        vectors = values @ loadings * np.sqrt(n_dimensions / N_FACTORS)
        vectors += _UNEXPLAINED * rng.standard_normal(vectors.shape)
        features[name] = FeatureSpace(
            vectors,
            concepts,
            n_components="all" if visual else None,
            categories=categories,
        )
    return features


def _blend(
    first: np.ndarray, second: np.ndarray, share: float | np.ndarray
) -> np.ndarray:
    """Mix two sources of variance one, the first giving ``share`` of the variance."""
    return np.sqrt(share) * first + np.sqrt(1 - share) * second
