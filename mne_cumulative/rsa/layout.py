"""The part of a source space that a result needs to be tested and drawn."""

from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ..inputs import list_labels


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
    def from_src(cls, src: mne.SourceSpaces) -> "SourceLayout":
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
            if src.kind == "surface" and part["use_tris"] is not None:
                used = part["use_tris"]
                used = used[np.isin(used, part["vertno"]).all(axis=1)]
                triangles.append(np.searchsorted(part["vertno"], used) + first)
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

    def at(self, vertices: list[np.ndarray]) -> "SourceLayout":
        """Cover the vertices of source estimates, which must all be in the space."""
        if len(vertices) != len(self.sizes):
            raise ValueError(
                f"The source estimates have {len(vertices)} list(s) of vertices, and "
                f"src, a {self.kind} source space, has {len(self.sizes)}."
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
        return replace(self, rows=np.concatenate(rows))

    def mask(self, selection: Any, name: str) -> np.ndarray:
        """Mark the rows in labels, or in one array of vertex numbers for each part."""
        items = selection if isinstance(selection, list | tuple) else [selection]
        parts, numbers = self.parts[self.rows], self.numbers[self.rows]
        if self.kind == "surface" and all(
            isinstance(item, mne.Label | mne.BiHemiLabel) for item in items
        ):
            chosen = [
                (("lh", "rh").index(half.hemi), half.vertices)
                for label in items
                for half in ((label.lh, label.rh) if label.hemi == "both" else (label,))
            ]
        elif len(items) == len(self.sizes) and all(
            np.ndim(item) == 1 and np.asarray(item).dtype != bool for item in items
        ):
            chosen = list(enumerate(items))
        else:
            raise TypeError(
                f"{name} must be a list of {len(self.sizes)} array(s) of vertex "
                "numbers, as in stc.vertices, or on a surface one or more mne.Label."
            )
        mask = np.zeros(len(self.rows), dtype=bool)
        for part, vertices in chosen:
            mask |= (parts == part) & np.isin(numbers, vertices)
        return mask

    def adjacency(self) -> sparse.csr_array:
        """Join the rows that share an edge of the mesh, or a face of a voxel."""
        if len(self.triangles):
            edges = self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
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
        shape = (len(self.numbers),) * 2
        graph = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=shape)
        return (graph + graph.T)[self.rows][:, self.rows]

    def estimate(self, data: np.ndarray, tmin: float, tstep: float) -> Any:
        """Wrap a copy of (n_rows, n_times) values in MNE's class for the space."""
        surface = self.kind == "surface"
        wrap = mne.SourceEstimate if surface else mne.VolSourceEstimate
        return wrap(data.copy(), self.vertices, tmin, tstep, subject=self.subject)
