"""A group's results."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .._docs import fill_doc
from .._options import check_choice
from ..decoding.results.curves import significance_marks
from ..inputs import counted, list_labels
from ..viz.decoding import GAIN_LABEL, plot_curves
from ..viz.group import Draw, Panels, plot_models
from .paper import PaperAnalyses
from .population import ALPHA, PopulationAnalyses


class GroupResult(PopulationAnalyses, PaperAnalyses):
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
    sensor_rsa : dict
        With RSA and five or more participants, each model's :class:`SensorRSATest`.
    arrivals : dict
        For each model, the group's :class:`Arrivals`, if :func:`run_study` found them.
    confounds_left_in : GroupResult | None
        If confounds were removed, the participants decoded without that. Its last
        model is the confounds themselves, so that the others can be compared with it.
    """

    def __repr__(self) -> str:
        return (
            f"<GroupResult | {len(self.participants)} participants, models "
            f"{list_labels(self.models)}>"
        )

    @fill_doc()
    def plot(
        self,
        model: str | None = None,
        *,
        measure: str = "gain",
        axes: Panels = None,
        show: bool = True,
    ) -> Figure:
        """Plot the participants' mean curves, with standard errors over participants.

        The marks are those of :meth:`population_test` if ``speaks_of_population``,
        and else those of :meth:`test`.

        Parameters
        ----------
        model : str | None
            The feature space. None gives each a panel.
        measure : "gain" | "z" | "score"
            The gain over the baseline, the z that is tested, or the score itself.
        axes : matplotlib.axes.Axes | list of matplotlib.axes.Axes | None
            One for each panel.
        %(show)s

        Returns
        -------
        %(fig)s
        """
        check_choice("measure", measure, ("gain", "z", "score"))
        models = self.models if model is None else [model]
        panels = {model: self._panel(model, measure) for model in models}
        who = f"mean of {counted(len(self.participants), 'participant')}"
        return plot_models(panels, who, measure != "score", axes, show)

    def _panel(self, model: str, measure: str) -> Draw:
        results, kinds = self.results_of(model), self.first.curve_kinds
        if measure == "z":
            self._require_permutations()
        label, baseline = {
            "gain": (GAIN_LABEL, 0),
            "z": ("Information (z)", 0),
            "score": (
                self.first.scoring.label,
                np.mean([r.baseline.mean() for r in results]),
            ),
        }[measure]
        curves = {}
        for kind in kinds or [self.main_kind]:
            if measure == "score":
                values = np.array([result[kind].mean for result in results])
            else:
                values = (
                    self._z(model, kind)[0]
                    if measure == "z"
                    else self._gains(model, kind)
                )
            curves[kind] = values.mean(axis=0), pd.DataFrame(values).sem().to_numpy()
        marks = significance_marks(*self.test(model), ALPHA)[0]
        if self.speaks_of_population and len(self.first.permutations):
            marks = {f"{k} beats chance": self._significant(model, k) for k in kinds}
        return partial(
            plot_curves,
            self.times,
            curves,
            float(baseline),
            marks,
            ylabel=label,
            title=None,
            legend=False,
        )
