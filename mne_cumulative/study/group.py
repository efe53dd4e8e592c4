"""A group's results."""

import numpy as np
from matplotlib.figure import Figure

from .._docs import fill_doc
from ..decoding.results.curves import significance_marks
from ..inputs import list_labels
from ..viz.decoding import plot_curves
from ..viz.group import Panels
from .paper import PaperAnalyses


class GroupResult(PaperAnalyses):
    """Decoding results of several participants, for several feature spaces.

    It comes from :func:`run_study`, :func:`read_study` or :func:`combine_results`.
    Times are in seconds and tests at the corrected 5 percent level.

    Attributes
    ----------
    participants : dict
        ``participants[name][model]`` is a :class:`DecodingResult`.
    grand_average : dict
        The result for each model on the participants' averaged data; may be empty.
    no_gain : str
        See :func:`find_plateau`.
    resampled : bool
        Whether the bins were made by resampling.
    sensor_rdms : SensorRDMs | None
        The participants' average RDMs, if RSA was run.
    searchlights : dict
        Then ``searchlights[name][model]`` is a :class:`SearchlightResult`.
    clusters : dict
        And ``clusters[model]`` a :class:`ClusterResult`.
    no_grand_average : str | None
        Why :func:`run_study` made no grand average.
    """

    def __repr__(self) -> str:
        return (
            f"<GroupResult | {len(self.participants)} participants, models "
            f"{list_labels(self.models)}>"
        )

    @fill_doc()
    def plot(self, model: str, *, axes: Panels = None, show: bool = True) -> Figure:
        """Plot the participants' mean curves, with the marks of :meth:`test`.

        Parameters
        ----------
        model : str
            The feature space.
        %(axes)s
        %(show)s

        Returns
        -------
        fig : matplotlib.figure.Figure
            The figure; its bands are standard errors over participants.
        """
        results = self.results_of(model)
        windows, contrasts = self.test(model)
        return plot_curves(
            self.times,
            {
                kind: (windows[kind].mean, windows[kind].sem)
                for kind in results[0].curve_kinds
            },
            float(np.mean([result.baseline.mean() for result in results])),
            significance_marks(windows, contrasts, 0.05),
            ylabel=results[0].scoring.label,
            title=f"{model}: mean of {len(results)} participants",
            legend=True,
            axes=axes,
            show=show,
        )
