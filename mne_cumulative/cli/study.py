"""``mne-cumulative study``."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
import mne
import pandas as pd

from .._extras import import_extra
from .._files import check_writable, make_folder, write_csv
from ..report import make_report, save_report
from ..report.prose import group_findings
from ..study import GroupResult, SourceRSA, run_study
from ..study.participants import load, name_participants
from ..study.plateaus import NoSuchResult
from ..study.run import INDEX
from .options import decoding_options, generalizes, read_spaces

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
    "clusters.csv": _clusters,
}


def run(args: Namespace) -> None:
    """Analyse participants' files, and write the tables and the report."""
    spaces = read_spaces(args)
    participants = name_participants(args.epochs)
    args.alpha_per_target |= args.paper
    options = decoding_options(args)
    if args.paper:
        options |= dict(picks=args.picks or "grad", resample=True, no_gain="first")
    if args.noise_cov and len(args.noise_cov) == 1:
        options["noise_cov"] = args.noise_cov[0]
    elif args.noise_cov:
        if len(args.noise_cov) != len(participants):
            raise ValueError("--noise-cov takes one file, or one for each participant.")
        options["noise_cov"] = dict(zip(participants, args.noise_cov, strict=True))
    with _backend(args.scheduler):
        analyse(
            participants,
            spaces,
            args.out,
            args.overwrite,
            generalize=generalizes(args, spaces),
            rsa=_source_rsa(args),
            **options,
        )


def _source_rsa(args: Namespace) -> SourceRSA | None:
    if not args.inverse:
        if args.morph or args.src or args.exclude or args.cluster_times or args.joint:
            raise ValueError("The options of searchlight RSA need --inverse.")
        return None
    return SourceRSA(
        args.inverse,
        args.morph,
        args.src,
        inverse_options=dict(method=args.method),
        searchlight_options=dict(spatial_radius=args.radius),
        cluster_options=dict(
            exclude=args.exclude
            and [load(file, mne.read_label) for file in args.exclude],
            times=args.cluster_times,
            n_permutations=args.cluster_permutations,
            joint=args.joint,
        ),
    )


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    distributed = import_extra("distributed", "--scheduler")
    with distributed.Client(scheduler), joblib.parallel_config(backend="dask"):
        yield


def analyse(
    participants: Any,
    spaces: Any,
    out: str | Path,
    overwrite: bool,
    note: str | None = None,
    **options: Any,
) -> None:
    """Run a study into ``out``, and add its tables and report."""
    folder = make_folder(out)
    # Beside an index, these files are its study's: `run_study` refuses another one.
    resuming = (folder / INDEX).exists()
    for name in (*_TABLES, REPORT):
        check_writable(folder / name, overwrite or resuming)
    group = run_study(participants, spaces, out=folder, overwrite=overwrite, **options)
    # What is older than the index belongs to the study that this one replaced.
    indexed = (folder / INDEX).stat().st_mtime_ns
    due = [
        path
        for path in (folder / name for name in (*_TABLES, REPORT))
        if overwrite or not path.exists() or path.stat().st_mtime_ns < indexed
    ]
    obsolete = []
    for path in due:
        if path.name == REPORT:
            mne.utils.logger.info("Drawing the report")
            save_report(make_report(group, spaces, note=note), path, overwrite=True)
            continue
        try:
            table = _TABLES[path.name](group)
        except NoSuchResult:  # the report says why
            obsolete.append(path)
        else:
            table = table.reset_index(drop=not any(table.index.names))
            write_csv(table, path, overwrite=True)
    for path in obsolete:
        path.unlink(missing_ok=True)
    mne.utils.logger.info(
        "\n\n".join([*group_findings(group), f"Open {folder / REPORT}"])
    )
