"""The arrivals of a study, as a job that is kept like the others."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ..arrivals import read_arrivals, time_arrivals
from ..features import FeatureSpace
from ..inputs import ConceptData
from .store import Job, Store, result_file


class Timing:
    """One job for the whole group, whose data have been through `filter_noise`."""

    def __init__(
        self,
        data: Sequence[ConceptData],
        spaces: Mapping[str, FeatureSpace],
        keys: object,
        seed: int,
    ) -> None:
        files = {
            model: result_file("group", f"arrivals-{model}", keys, seed, space.digest)
            for model, space in spaces.items()
        }
        self.job = Job(partial(time_arrivals, data, rng=seed), spaces, files)

    def files(self) -> dict[str, object]:
        """Return this part of the study's index."""
        return dict(arrivals=self.job.files)

    def run(self, store: Store, n_jobs: int | None) -> dict[str, Any]:
        """Return this part of the group result's fields."""
        return store.run({"arrivals": self.job}, read_arrivals, "Arrivals")
