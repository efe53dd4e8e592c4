"""What the commands study and demo write."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
from mne.utils import logger

from .._files import PathLike, write_csv
from .._folder import file_digest, open_folder
from ..features import FeatureSpace
from ..report import make_report, save_report
from ..report.prose import group_findings
from ..study import GroupResult, NoSuchResult, run_study
from ..study.participants import Participants
from ..study.run import INDEX

REPORT = "report.html"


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


_TABLES: dict[str, Callable[[GroupResult], pd.DataFrame]] = {
    "curves.csv": _curves,
    "coverage.csv": GroupResult.coverage,
    "group-test.csv": lambda group: group.significant_ranges()[["text"]],
    "plateaus.csv": GroupResult.plateau_table,
    "onsets.csv": GroupResult.onset_tests,
    "table1.csv": lambda group: group.table1().rename_axis("effect"),
    "table2.csv": GroupResult.table2,
    "comparison.csv": lambda group: group.compare_plateaus().anova.rename_axis(
        "effect"
    ),
    "contrasts.csv": lambda group: group.compare_plateaus().contrasts,
}


def analyse(
    participants: Participants,
    spaces: Mapping[str, FeatureSpace],
    out: PathLike,
    overwrite: bool,
    note: str | None = None,
    **options: Any,
) -> None:
    """Run a study into ``out``, and add its tables and report."""
    tables = _TABLES | ({"clusters.csv": _clusters} if options.get("rsa") else {})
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
            with suppress(NoSuchResult), folder.writing(name, study) as path:
                table = tables[name](group)
                table = table.reset_index(drop=not any(table.index.names))
                write_csv(table, path, overwrite=False)
        if REPORT in due:
            logger.info("Drawing the report")
            with folder.writing(REPORT, study) as path:
                save_report(
                    make_report(group, spaces, note=note), path, overwrite=False
                )
        folder.remove_outdated(study)
    logger.info("\n\n".join([*group_findings(group), f"Open {folder.path / REPORT}"]))
