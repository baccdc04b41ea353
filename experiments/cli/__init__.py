"""The command line. Each command imports what it needs, so that --help answers at once."""

import atexit
import gc
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ...common.errors import InputError
from ..presets import PRESETS

app = typer.Typer(
    help="Run messaging systems over emulated networks, and measure the delay or loss of every message.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Source = Annotated[
    str,
    typer.Argument(metavar="FILE_OR_PRESET", help="An experiment file, a run folder, or a preset's name."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="PATH=VALUE", help="Change one key, like workload.subscribers=50. Can be repeated."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pubsublab {version('pubsublab')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    source: Source = "quickstart",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for the results. Default: results/NAME-TIME."),
    ] = None,
    assignments: Assignments = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Check the experiment, and list its trials and what was read. Run nothing."
        ),
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="With --dry-run: print JSON instead of text.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also exit with status 1 if a trial is flagged.")
    ] = False,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="Finish an interrupted run: the one in --out, or this experiment's newest in results/.",
        ),
    ] = False,
    retry_failed: Annotated[
        bool,
        typer.Option("--retry-failed", help="Like --resume, but also run failed and damaged trials again."),
    ] = False,
    retry_flagged: Annotated[
        bool,
        typer.Option(
            "--retry-flagged",
            help="Like --resume, but also run trials again that were flagged because this machine was busy.",
        ),
    ] = False,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the trials on the Dask cluster with this scheduler."),
    ] = None,
) -> None:
    """Run an experiment, and write its tables and report."""
    from ..runner.resume import named_folder
    from ..runner.retry import Retry
    from . import handlers

    if as_json and not dry_run:
        raise InputError("--json needs --dry-run; a real run writes its results to summary.csv")
    retry = Retry(retry_failed, retry_flagged)
    resume = resume or retry_failed or retry_flagged
    out = named_folder(source, out, resume=resume)
    if dry_run:
        handlers.dry_run(source, assignments, out, resume=resume, retry=retry, as_json=as_json)
    else:
        experiment = handlers.load(source, assignments)
        status = handlers.run(experiment, out, strict=strict, resume=resume, retry=retry, scheduler=scheduler)
        raise typer.Exit(status)


@app.command("list")
def list_presets() -> None:
    """List the presets (ready-made experiments)."""
    for name, path in PRESETS.items():
        print(f"{name:16}{path.read_text('utf-8').splitlines()[0].removeprefix('# ')}")


@app.command()
def show(preset: Annotated[str, typer.Argument(help="A name that the command `list` prints.")]) -> None:
    """Print a preset's experiment file, to save and edit."""
    if preset.lower() not in PRESETS:
        raise InputError(f"{preset}: no such preset; the presets are: {', '.join(PRESETS)}")
    print(PRESETS[preset.lower()].read_text("utf-8"), end="")


@app.command()
def doctor() -> None:
    """Check this machine: what is missing, and how to fix it."""
    from . import handlers

    raise typer.Exit(handlers.doctor())


@app.command()
def calibrate(
    source: Source,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Measure an experiment's links. The values are compared with the configured ones."""
    from . import handlers

    raise typer.Exit(handlers.calibrate(handlers.load(source, assignments), as_json=as_json))


@app.command()
def shell(source: Source, assignments: Assignments = None) -> None:
    """Open Mininet's command line. Its network is that of the experiment's first trial."""
    from . import handlers

    raise typer.Exit(handlers.shell(handlers.load(source, assignments)))


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR", help="One or more run folders.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder for a comparison of several runs. Default: results/comparison-TIME.",
        ),
    ] = None,
) -> None:
    """Rebuild a run's report, or compare several runs."""
    from ...analysis.rebuild import rebuild
    from ...analysis.report.comparison import compare, write_comparison
    from ...analysis.report.terminal import print_comparison, print_results, show_analysing
    from ...analysis.trial.result import DAMAGED
    from ...common.records.output_dir import new_folder

    if len(folders) > 1:
        comparison = compare(folders)
        write_comparison(comparison, out := new_folder(out, "comparison"))
        print_comparison(comparison, out)
        trials = comparison.trials
    elif out:
        raise InputError(
            "--out is for a comparison; remove it, since one run's report goes into its own folder"
        )
    else:
        results = rebuild(folders[0], show_analysing)
        print_results(results)
        trials = results.trials
    raise typer.Exit(int(any(trial.status == DAMAGED for trial in trials)))


@app.command()
def pcap(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="One or more pcap or pcapng files.")],
    as_json: AsJson = False,
    offset: Annotated[
        str,
        typer.Option(
            metavar="TIME", help="How far the second file's clock is ahead of the first's, like -2.5ms."
        ),
    ] = "0ms",
    keylog: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Decrypt TLS with this key log, which a program wrote to SSLKEYLOGFILE."
        ),
    ] = None,
) -> None:
    """Analyse packet captures. With one capture from each end, also report one-way delay and drops."""
    from ...analysis.pcap.command import describe
    from ...common.config.units import DURATION

    try:
        offset_s = DURATION.parse(offset.removeprefix("-")) * (-1 if offset.startswith("-") else 1)
    except ValueError as error:
        raise InputError(f"--offset: {error}") from None
    describe(files, as_json=as_json, offset_s=offset_s, keylog=keylog)
    # Otherwise Python searches every imported object for garbage as it exits, which takes a tenth of a second.
    atexit.register(gc.freeze)


def _text_option(metavar: str, about: str) -> Any:
    return typer.Option(metavar=metavar, help=about)


@app.command()
def od(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, Parquet or log file of card taps.")],
    out: Annotated[Path, _text_option("DIR", "The folder for the results.")],
    card: Annotated[
        str, _text_option("COL", "Column (or named group of --pattern) with the card ids.")
    ] = "card",
    stop: Annotated[
        str | None, _text_option("COL", "Column with the stop or gate ids. Default: stop, or else gate.")
    ] = None,
    time: Annotated[str, _text_option("COL", "Column with the times.")] = "time",
    date: Annotated[
        str | None, _text_option("COL", "Column with the dates, if the times do not include them.")
    ] = None,
    pattern: Annotated[
        str | None,
        _text_option("REGEX", "Read FILE as a log. The named groups of this pattern are its columns."),
    ] = None,
    gates: Annotated[
        Path | None,
        _text_option("FILE", "A CSV file that maps gates to stops, with the columns gate and stop."),
    ] = None,
    timezone: Annotated[
        str | None,
        _text_option("ZONE", "The local time zone, like Asia/Jakarta. Default: use the times as written."),
    ] = None,
    day_start: Annotated[str, _text_option("HOUR", "The time at which a day begins, like 4 or 04:30.")] = "0",
    date_order: Annotated[
        str | None,
        _text_option(
            "ORDER", "The order of day, month and year (dmy, mdy or ymd), if the dates are ambiguous."
        ),
    ] = None,
    group_gap: Annotated[
        str,
        _text_option(
            "TIME", "Taps of one card at one stop within this time count as people sharing the card."
        ),
    ] = "5min",
    master: Annotated[
        str | None, _text_option("URL", "Use this Spark cluster, like spark://host:7077.")
    ] = None,
) -> None:
    """Build trips from travel-card taps. It writes their origin-destination matrix and heat map."""
    from ...analysis.od.command import make_matrix

    columns = [card, stop or ("stop", "gate"), *filter(None, [date]), time]
    options = {"timezone": timezone, "day_start": day_start, "date_order": date_order, "group_gap": group_gap}
    make_matrix(file, out, columns, options, pattern=pattern, gates=gates, master=master)


@app.command()
def notebooks(
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path("notebooks"),
    ip: Annotated[str, _text_option("ADDRESS", "The IP address on which JupyterLab listens.")] = "127.0.0.1",
) -> None:
    """Open the example notebooks in JupyterLab. Missing notebooks and the sample run are first copied to DIR."""
    from ...analysis.notebooks import open_notebooks

    open_notebooks(folder, ip)


def main() -> None:
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    try:
        app(prog_name="pubsublab")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
