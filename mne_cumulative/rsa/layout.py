"""The part of a source space that a result needs to be tested and drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import mne
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from ..inputs import Estimate, Region, label_masks, list_labels

Vertices: TypeAlias = Region | Sequence[Region] | Sequence[np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class SourceLayout:
    """All sources of a source space, and which of them a map covers."""

    kind: str  # "surface", "volume" or "discrete"
    subject: str | None
    sizes: np.ndarray  # sources in each part, such as a hemisphere
    numbers: np.ndarray  # (n_sources,) vertex numbers
    positions: np.ndarray  # (n_sources, 3)
    triangles: np.ndarray  # (n_triangles, 3), into the sources; empty with no mesh
    rows: np.ndarray  # the sources that have values

    @classmethod
    def from_src(cls, src: mne.SourceSpaces) -> Self:
        """Describe a source space, with values at all of its sources."""
        if not isinstance(src, mne.SourceSpaces):
            raise TypeError(
                f"src must be mne.SourceSpaces, got {type(src).__name__}. Use "
                'inverse_operator["src"], or the source space that was morphed to.'
            )
        if src.kind == "mixed":
            raise ValueError(
                "src mixes surfaces and volumes. Analyse stc.surface() with src[:2], "
                "and stc.volume() with src[2:]."
            )
        sizes = np.array([len(part["vertno"]) for part in src])
        triangles = [np.empty((0, 3), int)]
        for part, first in zip(src, np.cumsum(sizes) - sizes, strict=True):
            if src.kind == "surface" and len(part["vertno"]):
                triangles.append(np.searchsorted(part["vertno"], _mesh(part)) + first)
        return cls(
            src.kind,
            src[0].get("subject_his_id"),
            sizes,
            np.concatenate([part["vertno"] for part in src]),
            np.concatenate([part["rr"][part["vertno"]] for part in src]),
            np.concatenate(triangles).astype(np.int32),
            np.arange(sizes.sum()),
        )

    @property
    def parts(self) -> np.ndarray:
        """The part, such as the hemisphere, of each source."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def vertices(self) -> list[np.ndarray]:
        """The vertex numbers with values, as a source estimate lists them."""
        numbers, parts = self.numbers[self.rows], self.parts[self.rows]
        return [numbers[parts == part] for part in range(len(self.sizes))]

    def at(self, vertices: list[np.ndarray] | None, subject: str | None) -> Self:
        """Cover the vertices of source estimates, which must all be in the space."""
        if vertices is None:
            raise TypeError("stcs must be a list of source estimates.")
        if len(vertices) != len(self.sizes):
            raise ValueError(
                f"src, a {self.kind} source space in {len(self.sizes)} parts, does not "
                f"fit source estimates in {len(vertices)}."
            )
        if subject and self.subject and subject != self.subject:
            raise ValueError(
                f"The source estimates are of the subject {subject!r}, and src of "
                f"{self.subject!r}. Morph them, or give their own source space."
            )
        rows = []
        for part, wanted in enumerate(vertices):
            own = np.flatnonzero(self.parts == part)
            if (missing := np.setdiff1d(wanted, self.numbers[own])).size:
                raise ValueError(
                    f"{len(missing)} vertices of the source estimates are missing from "
                    f"src[{part}]: {list_labels(missing, 5)}. Give the source space "
                    "they are in: for morphed estimates, the one morphed to."
                )
            rows.append(own[np.searchsorted(self.numbers[own], wanted)])
        return replace(self, rows=np.concatenate(rows), subject=subject or self.subject)

    def mask(self, selection: Vertices, name: str) -> np.ndarray:
        """Mark the rows in labels, or in one array of vertex numbers for each part."""
        items = selection if isinstance(selection, list | tuple) else [selection]
        if self.kind == "surface" and all(isinstance(item, Region) for item in items):
            return np.concatenate(label_masks(self.vertices, items, self.subject))
        if len(items) == len(self.sizes) and all(
            np.ndim(item) == 1 and np.asarray(item).dtype != bool for item in items
        ):
            return np.concatenate(list(map(np.isin, self.vertices, items)))
        raise TypeError(
            f"{name} must be a list of {len(self.sizes)} array(s) of vertex numbers, "
            "as in stc.vertices, or on a surface one or more mne.Label."
        )

    def adjacency(self) -> sparse.csr_array:
        """Join the rows that share an edge of the mesh, or a face of a voxel."""
        if len(self.triangles):
            edges = _edges(self.triangles)
        else:
            tree = KDTree(self.positions)
            spacing = tree.query(self.positions, k=2)[0][:, 1]
            step = np.median(spacing)
            if (
                self.kind == "surface"
                or np.mean(abs(spacing - step) < step / 100) < 0.9
            ):
                raise ValueError(
                    "The source space has neither a mesh nor a grid, so it does not "
                    "tell which sources are neighbours. Give adjacency."
                )
            edges = tree.query_pairs(1.01 * step, output_type="ndarray")
        return _graph(edges, len(self.numbers))[self.rows][:, self.rows]

    def estimate(self, data: np.ndarray, tmin: float, tstep: float) -> Estimate:
        """Wrap a copy of (n_rows, n_times) values in MNE's class for the space."""
        surface = self.kind == "surface"
        wrap = mne.SourceEstimate if surface else mne.VolSourceEstimate
        return wrap(data.copy(), self.vertices, tmin, tstep, subject=self.subject)


def _edges(triangles: np.ndarray) -> np.ndarray:
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def _graph(edges: np.ndarray, n_points: int) -> sparse.csr_array:
    graph = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (n_points,) * 2)
    return graph + graph.T


def _mesh(part: dict) -> np.ndarray:
    """Return triangles between a hemisphere's sources, as vertex numbers."""
    if (used := part["use_tris"]) is not None and used.size:
        return used[np.isin(used, part["vertno"]).all(axis=1)]
    # MNE drops the mesh of a source space that it restricts. Give each vertex of the
    # full surface to its nearest source: three sources that meet make a triangle.
    surface = _graph(_edges(part["tris"]), len(part["rr"]))
    steps, _, nearest = dijkstra(
        surface,
        indices=part["vertno"],
        unweighted=True,
        min_only=True,
        return_predecessors=True,
    )
    corners = nearest[part["tris"]]
    meet = (corners != np.roll(corners, 1, axis=1)).all(axis=1)
    corners, reach = corners[meet], steps[part["tris"][meet]].sum(axis=1)
    if len(corners):  # Sources also meet across gaps, much further off.
        corners = corners[reach <= 1.6 * np.median(reach)]
    return corners[np.unique(np.sort(corners), axis=0, return_index=True)[1]]
