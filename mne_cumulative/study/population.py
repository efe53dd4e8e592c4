"""What a group says about the population: new participants, and new concepts."""

from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd

from .._docs import fill_doc
from .._options import check_choice
from ..decoding import WindowResult
from ..inputs import CUMULATIVE, SLIDING, counted, label_key, window_index
from ..stats import CORRECTIONS, correct_pvalues, latency, ranges_table
from ..stats import population as stats
from .sample import NoSuchResult, Sample

ALPHA = 0.05
# Fewer people have too few sign flips for any p-value to be below that level.
MIN_PARTICIPANTS = 5


class PopulationAnalyses(Sample):
    """The methods of `GroupResult` that generalize beyond its participants."""

    @property
    def speaks_of_population(self) -> bool:
        """Whether marks and latencies rest on `population_test`, or else on `test`.

        That takes five participants, and results that do not follow the paper.
        """
        enough = len(self.participants) >= MIN_PARTICIPANTS
        return enough and not self.first.settings["paper"]

    @property
    def main_kind(self) -> str:
        """The curve that sums a result up: the cumulative one, if there is one."""
        if not (kinds := self.first.curve_kinds):
            raise NoSuchResult("This result has no curves.")
        return CUMULATIVE.name if CUMULATIVE.name in kinds else kinds[0]

    def _require_group(self) -> None:
        self._require_permutations()
        if len(self.participants) < 2:
            raise NoSuchResult("One participant says nothing about the population.")

    def _z(self, model: str, kind: str) -> tuple[np.ndarray, np.ndarray]:
        """Return each participant's z, and their mean under each permutation."""
        windows = [result[kind] for result in self._matching_results(model)]
        tests = [window.information for window in windows]
        if all(tests) and any(w.test is w.information for w in windows):
            values = [np.vstack([test.z, test.null]) for test in tests if test]
        else:
            values = [_refit_z(window, self.first.scoring.tail) for window in windows]
        return np.array([z[0] for z in values]), np.mean(values, axis=0)[1:]

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        return {}

    def population_test(self, correction: str = "max") -> pd.DataFrame:
        """Test whether information would be found in new participants and concepts.

        Each participant's z is that of the information test or, without one or with
        ``paper=True``, of the refit test. Their mean must stand out both when the
        participants' signs are flipped and when the concepts are permuted. No p-value
        is below 0.05 with fewer than five participants.

        Parameters
        ----------
        correction : "max" | "fdr" | "cluster"
            How each curve is corrected over time. With ``"max"``, every significant
            window can be claimed on its own.

        Returns
        -------
        table : pandas.DataFrame
            One row a ``model``, ``window`` kind and ``time``: the mean ``z``,
            ``p_participants``, ``p_concepts``, their larger one ``p``, and
            ``p_corrected``.
        """
        check_choice("correction", correction, CORRECTIONS)
        self._require_group()
        if correction not in self._tables:
            tables = {
                (model, kind): pd.DataFrame(
                    stats.population_pvalues(*self._z(model, kind), correction),
                    pd.Index(self.times, name="time"),
                )
                for model in self.models
                for kind in self.first.curve_kinds or [self.main_kind]
            }
            self._tables[correction] = pd.concat(tables, names=["model", "window"])
        return self._tables[correction].reset_index()

    @fill_doc()
    def population_ranges(self, alpha: float = ALPHA) -> pd.DataFrame:
        """List when :meth:`population_test` is significant.

        Parameters
        ----------
        %(level)s

        Returns
        -------
        table : pandas.DataFrame
            By model and window kind, the ``ranges`` in seconds, the same as ``text``,
            and the smallest ``p_corrected``. Where there are too few participants or
            permutations to reach ``alpha``, ``text`` says "undecided".
        """
        fewest = int(np.log2(1 / alpha)) + 1
        tables = {}
        for (model, kind), curve in self.population_test().groupby(
            ["model", "window"], sort=False
        ):
            p = curve["p_corrected"].to_numpy()
            needed = int(1 / alpha) * (len(self.first.permutations) + 1 <= 1 / alpha)
            row = ranges_table({kind: p < alpha}, {kind: needed}, self.times).iloc[0]
            if len(self.participants) < fewest:
                row["text"] = f"undecided (needs {counted(fewest, 'participant')})"
            tables[model, kind] = row["ranges"], row["text"], p.min()
        index = pd.MultiIndex.from_tuples(tables, names=["model", "window"])
        return pd.DataFrame(tables.values(), index, ["ranges", "text", "p_corrected"])

    def _significant(self, model: str, kind: str) -> np.ndarray:
        if not self.speaks_of_population:
            return self.test(model)[0][kind].test.pvalues_corrected < ALPHA
        table = self.population_test()
        own = (table["model"] == model) & (table["window"] == kind)
        return table.loc[own, "p_corrected"].to_numpy() < ALPHA

    def prevalence(self) -> pd.DataFrame:
        """Estimate the share of the population in whom information would be found.

        This is Bayesian prevalence (Ince et al., 2021). A participant counts if any
        cumulative window is significant, corrected by the maximum statistic. An effect
        too weak to find in one person does not count, so the true share may be higher.

        Returns
        -------
        table : pandas.DataFrame
            By model: ``n_significant`` of ``n_participants``, the likeliest
            ``prevalence``, and its 95% interval from ``low`` to ``high``. As a chance
            match with the concepts repeats in everyone, ``low`` is 0 unless the group
            also passes the test over concepts.
        """
        self._require_group()
        if len(self.first.permutations) + 1 < 1 / ALPHA:
            raise NoSuchResult(f"Prevalence needs {1 / ALPHA - 1:.0f} permutations.")
        rows, kind, n = {}, self.main_kind, len(self.participants)
        for model in self.models:
            tests = [
                r.with_correction("max")[kind].test for r in self.results_of(model)
            ]
            count = sum(bool(test.pvalues_corrected.min() <= ALPHA) for test in tests)
            share, low, high = stats.estimate_prevalence(count, n, ALPHA)
            z, null = self._z(model, kind)
            passes = correct_pvalues(z.mean(axis=0), null, 1, "max").min() <= ALPHA
            rows[model] = count, n, share, low * passes, high
        columns = ["n_significant", "n_participants", "prevalence", "low", "high"]
        return pd.DataFrame(rows.values(), pd.Index(rows, name="model"), columns)

    @cached_property
    def _latencies(self) -> dict[tuple[str, str], np.ndarray | str]:
        """Each latency followed by its resamples, or the reason why there is none."""
        self._require_group()
        found: dict[tuple[str, str], np.ndarray | str] = {}
        for model in self.models:
            found[model, "onset"] = self._onset(model)
            if CUMULATIVE.name in self.first:
                found[model, "plateau"] = self._plateau(model)
        return found

    def _onset(self, model: str) -> np.ndarray | str:
        kind = SLIDING.name if SLIDING.name in self.first else self.main_kind
        if not any(self._significant(model, k).any() for k in {kind, self.main_kind}):
            return "no window is significant"
        find = partial(stats.half_peak_time, times=self.times)
        return stats.resample_latency(self._z(model, kind)[0], find)

    def _plateau(self, model: str) -> np.ndarray | str:
        if not (significant := self._significant(model, CUMULATIVE.name)).any():
            return f"no {CUMULATIVE.name} window is significant"
        gains, onset = self._gains(model, CUMULATIVE.name), int(significant.argmax())
        if reason := latency.mean_plateau(gains, self.times, onset).reason:
            return reason
        find = partial(latency.curve_plateau, times=self.times, onset=onset)
        return stats.resample_latency(gains, find)

    def _gains(self, model: str, kind: str) -> np.ndarray:
        return np.array([r[kind].gain.mean(axis=0) for r in self.results_of(model)])

    def latencies(self) -> pd.DataFrame:
        """Find the onset and the plateau of the participants' mean curves.

        The onset is when the mean z of sliding windows first reaches half its peak.
        Unlike the first significant window, it does not come earlier with more
        participants. The plateau is that of the mean cumulative gain, as in
        :meth:`DecodingResult.plateau`. The intervals resample the participants, and
        so hold for these concepts.

        Returns
        -------
        table : pandas.DataFrame
            By model and latency: its ``time`` and 95% interval from ``low`` to
            ``high``, or the ``reason`` why there is none. ``sound`` is False if the
            model fails one of the :meth:`checks`.
        """
        rows, n = {}, len(self.participants)
        for (model, name), found in self._latencies.items():
            values, reason = [np.nan] * 3, found
            if not isinstance(found, str):
                values = np.clip(
                    stats.bootstrap_interval(found, n), *self.times[[0, -1]]
                )
                reason = ""
            rows[model, name] = *values, reason, not self.failed_checks(model)
        index = pd.MultiIndex.from_tuples(rows, names=["model", "latency"])
        columns = ["time", "low", "high", "reason", "sound"]
        return pd.DataFrame(rows.values(), index, columns)

    def latency_differences(self) -> pd.DataFrame:
        """Compare the :meth:`latencies` of each pair of feature spaces.

        Returns
        -------
        table : pandas.DataFrame
            For each ``latency`` that both have, the ``difference`` of ``model_a`` less
            ``model_b``, its 95% interval from ``low`` to ``high`` over participants
            (for that pair alone), and whether both latencies are ``sound``.
        """
        timed = {k: v for k, v in self._latencies.items() if not isinstance(v, str)}
        span, rows = np.ptp(self.times), []
        for (a, name), (b, other) in combinations(timed, 2):
            if name == other:
                draws = timed[a, name] - timed[b, name]
                values = stats.bootstrap_interval(draws, len(self.participants))
                sound = not (self.failed_checks(a) or self.failed_checks(b))
                rows.append(
                    (name, a, b, *np.clip(values, -span, span).round(12), sound)
                )
        if not rows:
            raise NoSuchResult("No two feature spaces have a latency to compare.")
        columns = [
            "latency",
            "model_a",
            "model_b",
            "difference",
            "low",
            "high",
            "sound",
        ]
        return pd.DataFrame(rows, columns=columns)

    def compare_gains(self, time: float | None = None) -> pd.DataFrame:
        """Test which of each pair of feature spaces is predicted better.

        It is a paired t test of the cumulative gains, whose error counts both the
        participants and the concepts (but not folds of trials) as samples. Pairs in
        which neither space is significant are left out: their gains differ only by
        overfitting.

        Parameters
        ----------
        time : float | None
            The end of the window, chosen before looking. None averages all windows.

        Returns
        -------
        table : pandas.DataFrame
            ``model_a``, ``model_b``, their mean gains ``gain_a`` and ``gain_b`` in
            percent, the ``difference`` with its 95% interval from ``low`` to ``high``,
            ``t``, ``df``, ``p``, and ``p_corrected`` over all pairs (Bonferroni).
        """
        self._require_group()
        kind, pairs = self.main_kind, list(combinations(self.models, 2))
        windows = slice(None) if time is None else [window_index(self.times, time)]
        gains = {
            model: pd.DataFrame(
                pd.Series(r[kind].gain[:, windows].mean(1), map(label_key, r.concepts))
                for r in self.results_of(model)
            )
            for model in self.models
        }
        informative = {m for m in self.models if self._significant(m, kind).any()}
        rows = [
            dict(model_a=a, model_b=b)
            | dict(
                gain_a=gains[a].mean(axis=1).mean(), gain_b=gains[b].mean(axis=1).mean()
            )
            | stats.crossed_t_test(
                (gains[a] - gains[b]).to_numpy(), not self.first.by_fold
            )
            for a, b in pairs
            if informative & {a, b}
        ]
        if not rows:
            raise NoSuchResult(
                "Comparing gains needs two feature spaces, one of them significant."
            )
        table = pd.DataFrame(rows)
        return table.assign(p_corrected=np.minimum(len(pairs) * table["p"], 1))


def _refit_z(window: WindowResult, tail: int) -> np.ndarray:
    """Standardise the observed and permuted mean scores together; higher is better."""
    values = tail * np.vstack([window.mean, window.null])
    spread = values.std(axis=0)
    varies = spread > 1e-12 * abs(values).max(axis=0)
    return (values - values.mean(axis=0)) / np.where(varies, spread, np.inf)
