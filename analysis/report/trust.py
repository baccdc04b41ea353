"""Says how far a run's results can be trusted: its limits, missing trials, repeats and flags."""

from collections.abc import Iterator, Sequence

from ...common.records.run_folder import EARLIER_ATTEMPTS
from ..flags import FLAGS
from ..stats.grouping import by_labels, finished
from ..trial.result import DAMAGED, TrialResult
from ..wording import capitalised, from_to, listed, some_trials
from .delay_tables import Trials
from .layout import named
from .machines import machines_of, mixed_versions
from .measures import Statement

MORE_REPEATS = "--set repeats=5"


def limits_statement(trials: Trials) -> Iterator[Statement]:
    limited = [trial for trial in finished(trials) if _has_limits(trial)]
    if broken := [trial for trial in limited if trial.breaches]:
        first = broken[0]
        where = f"{'For example, in' if broken[1:] else 'In'} {first.title}" if len(trials) > 1 else "In it"
        sentences = [
            capitalised(f"{some_trials(len(broken), len(trials))} broke the experiment's limits."),
            f"{where}, {next(iter(first.breaches.values()))}.",
        ]
        yield Statement("Limits", sentences)
    elif limited:
        subject = "The trial" if len(trials) == 1 else "Every trial that finished"
        yield Statement("Limits", [f"{subject} kept the experiment's limits."])


def _has_limits(trial: TrialResult) -> bool:
    return any(limit is not None for limit in (trial.setup.get("limits") or {}).values())


def trust_statement(trials: Trials, axes: Sequence[str], planned: int) -> Statement:
    """`planned` is how many trials should have run."""
    sentences, done = list(problems(trials, planned)), finished(trials)
    if done:
        sentences += _without_results(trials, axes)
    if done and not sentences:
        sentences.append("No trial failed or was flagged.")
    if repeats := [len(cell) for cell in by_labels(done, axes).values()]:
        if max(repeats) == 1:
            sentences.append(
                f"There was one repeat, so small differences may be noise. Run with {MORE_REPEATS} to get intervals."
            )
        else:
            count = from_to(min(repeats), max(repeats))
            sentences.append(f"Values are means of {count} repeats, and the tables give their 95% intervals.")
            if max(repeats) == 2:
                sentences.append(
                    f"Two repeats give very wide intervals. Run with {MORE_REPEATS} to narrow them."
                )
            if min(repeats) == 1:
                sentences.append("Where there was only one, a difference may be noise.")
    return Statement("Trust", sentences)


def flag_warnings(trials: Trials) -> Iterator[str]:
    """Sentences for the first statement, if its trials have a flag that can make it false."""
    for name, flag in FLAGS.items():
        if flag.warning and (count := sum(name in trial.flags for trial in trials)):
            which = "the trial" if len(trials) == 1 else f"{count:,} of these {len(trials):,} trials"
            yield f"Warning: in {which}, {flag.warning} (flag {name})."


def _without_results(trials: Trials, axes: Sequence[str]) -> Iterator[str]:
    """Names what the answer could not rank, which may be the best or the worst."""
    if absent := [labels for labels, own in by_labels(trials, axes).items() if not finished(own)]:
        more = f" (and {len(absent) - 1:,} more)" if absent[1:] else ""
        yield f"The answer leaves out {named(axes, absent[0])}{more}, because none of its trials has results."


def has_problems(trials: Trials, planned: int) -> bool:
    return any(problems(trials, planned))


def problems(trials: Trials, planned: int) -> Iterator[str]:
    for count, verbs in (
        (planned - len(trials), ("was not run", "were not run")),
        (sum(trial.status == "failed" for trial in trials), ("failed",)),
        (sum(trial.status == DAMAGED for trial in trials), ("is damaged", "are damaged")),
    ):
        if count:
            yield capitalised(f"{some_trials(count, planned, *verbs)}.")
    if flagged := [trial for trial in trials if trial.flags]:
        names = listed(name for name in FLAGS if any(name in trial.flags for trial in flagged))
        subject = some_trials(len(flagged), planned, "is", "are")
        yield capitalised(f"{subject} flagged ({names}), so some numbers may mislead.")
    if retried := sum(trial.attempt > 1 for trial in trials):
        # Retries can hide that a setting often fails.
        subject = some_trials(retried, len(trials), "was", "were")
        yield capitalised(
            f"{subject} run again after a failure, damage or a flag. Only the last attempt counts; the others "
            f"are in {EARLIER_ATTEMPTS}/."
        )
    if len(machines_of(trials)) > 1 or mixed_versions(trials):
        yield "The trials ran on different machines or versions, which can look like a real effect."
