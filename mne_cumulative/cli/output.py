"""What the commands study and demo write."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, cast

import pandas as pd
from mne.utils import logger

from .._files import PathLike, write_csv
from .._folder import OutputFolder, file_digest, open_folder
from ..arrivals import Arrivals
from ..features import FeatureSpace
from ..report import REPORT, findings, write_report
from ..study import GroupResult, NoSuchResult, run_study
from ..study.participants import Participants
from ..study.run import INDEX

Table = Callable[[GroupResult], pd.DataFrame]


def _curves(group: GroupResult) -> pd.DataFrame:
    groups = [*group.participants.items(), ("grand average", group.grand_average)]
    return pd.concat(
        result.to_data_frame(average=True)
        .assign(participant=name, model=model)
        .set_index(["participant", "model"])
        for name, results in groups
        for model, result in results.items()
    )


def _clusters(group: GroupResult) -> pd.DataFrame:
    if not group.clusters:
        raise NoSuchResult("There were no cluster tests.")
    tables = {model: test.clusters for model, test in group.clusters.items()}
    return pd.concat(tables, names=["model", "cluster"])


def arrivals_table(arrivals: Mapping[str, Arrivals]) -> pd.DataFrame:
    """List each model's dimensions or, if it has none, only its verdict."""
    if not arrivals:
        raise NoSuchResult("Arrivals were not timed.")
    tables = {
        model: (table := one.to_data_frame())
        .reindex(range(max(len(table), 1)))
        .assign(verdict=one.verdict)
        for model, one in arrivals.items()
    }
    return pd.concat(tables, names=["model"]).droplevel(1)


def _left_in(make: Table) -> Table:
    def table(group: GroupResult) -> pd.DataFrame:
        if group.confounds_left_in is None:
            raise NoSuchResult("The confounds were not also left in.")
        return make(cast(GroupResult, group.confounds_left_in))

    return table


_POPULATION: dict[str, Table] = {
    "population.csv": GroupResult.population_test,
    "prevalence.csv": GroupResult.prevalence,
    "latencies.csv": GroupResult.latencies,
    "latency-differences.csv": GroupResult.latency_differences,
    "gain-differences.csv": GroupResult.compare_gains,
    "checks.csv": GroupResult.checks,
}
_ALWAYS: dict[str, Table] = _POPULATION | {
    "curves.csv": _curves,
    "coverage.csv": GroupResult.coverage,
    "group-test.csv": lambda group: group.significant_ranges()[["text"]],
    "arrivals.csv": lambda group: arrivals_table(group.arrivals),
}
# By the option of `run_study` that adds them
_OPTIONAL: dict[str, dict[str, Table]] = {
    "paper": {
        "plateaus.csv": GroupResult.plateau_table,
        "onsets.csv": GroupResult.onset_tests,
        "table1.csv": lambda group: group.table1().rename_axis("effect"),
        "table2.csv": GroupResult.table2,
        "comparison.csv": lambda g: g.compare_plateaus().anova.rename_axis("effect"),
        "contrasts.csv": lambda group: group.compare_plateaus().contrasts,
    },
    "rsa": {"clusters.csv": _clusters},
    "confounds": {
        f"confounds-left-in/{k}": _left_in(v) for k, v in _POPULATION.items()
    },
}


def write_table(
    folder: OutputFolder, name: str, table: pd.DataFrame, source: str
) -> None:
    """Write a table, with its index if that has names."""
    with folder.writing(name, source) as path:
        write_csv(
            table.reset_index(drop=not any(table.index.names)), path, overwrite=False
        )


def analyse(
    participants: Participants,
    spaces: Mapping[str, FeatureSpace] | None,
    out: PathLike,
    overwrite: bool,
    note: str | None = None,
    **options: Any,
) -> None:
    """Run a study into ``out``, and add its tables and report."""
    tables = dict(_ALWAYS)
    for option, more in _OPTIONAL.items():
        tables |= more if options.get(option) else {}
    with open_folder(out) as folder:
        index = folder.path / INDEX
        # Otherwise this resumes the indexed study, as `run_study` refuses another.
        if overwrite or not index.exists():
            folder.check([*tables, REPORT], overwrite)
        group = run_study(participants, spaces, out=out, overwrite=overwrite, **options)
        study = file_digest(index)
        due = {
            n for n in (*tables, REPORT) if overwrite or folder.source_of(n) != study
        }
        for name in due & set(tables):
            with suppress(NoSuchResult):  # the report says why
                write_table(folder, name, tables[name](group), study)
        if REPORT in due:
            write_report(folder, group, spaces, note=note, source=study)
        folder.remove_outdated(study)
    logger.info("\n\n".join([*findings(group), f"Open {folder.path / REPORT}"]))
