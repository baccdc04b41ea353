"""Sets pubsublab's results beside theory, other emulators and other programs. docs/validation.md explains them.

    sudo .venv/bin/python benchmarks/validate.py [NAME...] [--out DIR]

Each name is an experiment file in validation/. Without names, all of them run. The exit status is 1 if a result
differs from its reference, unless that page already reports it as different or undecided.
"""

import argparse
from pathlib import Path

import pandas as pd
from harness import MeasurementError, start
from validation import COMPARISONS, experiment_file
from validation.comparison import AGREES, DIFFERS

from pubsublab.analysis import Run
from pubsublab.common.records.output_dir import give_to_sudo_user, new_folder
from pubsublab.experiments import run_experiment
from pubsublab.experiments.runner.retry import Retry

MOST_RETRIES = 3
PUBLISHED = Path(__file__).parents[1] / "docs/studies/validation/validation.csv"


def undisturbed_run(name: str, out: Path) -> Run:
    """Starts or continues a run. Trials that the machine disturbed run again, whatever their results were."""
    run = run_experiment(experiment_file(name), out=out / name, resume=True)
    retries = 0
    while disturbed := Retry(flagged=True).trials_in(run.path):
        if retries == MOST_RETRIES:
            raise MeasurementError(
                f"this machine disturbs the trial {min(disturbed)} in {run.path} every time"
            )
        run = run_experiment(experiment_file(name), out=run.path, retry_flagged=True)
        retries += 1
    failed = run.summary[run.summary["status"] != "ok"]
    if not failed.empty:
        first = failed.iloc[0]
        raise MeasurementError(f"the trial {first['trial']} in {run.path} failed: {first['cause']}")
    return run


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(COMPARISONS))
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="for the results; finished trials in it are kept"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in COMPARISONS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(COMPARISONS)}")
    out = arguments.out or new_folder(None, "validation")

    rows = []
    for name in arguments.names or COMPARISONS:
        print(f"{name}: running into {out / name}", flush=True)
        run = undisturbed_run(name, out)
        flags = " ".join(run.flags["flag"].unique())
        for comparison in COMPARISONS[name](run):
            print(f"  {comparison}", flush=True)
            rows.append({"experiment": name, **comparison.as_row(), "flags": flags})
        if flags:
            print(f"  Some trials are flagged: {flags}")
        pd.DataFrame(rows).to_csv(out / "validation.csv", index=False, float_format="%.6g")
        give_to_sudo_user(out)
    print(f"Results: {out / 'validation.csv'}")
    published = pd.read_csv(PUBLISHED)
    known = set(published.loc[published["verdict"] != AGREES, "quantity"])
    new = [row["quantity"] for row in rows if row["verdict"] == DIFFERS and row["quantity"] not in known]
    for quantity in new:
        print(f"A new difference: {quantity}")
    return not new


start(main)
