"""An output with several reports: a program that prints its log as it goes, several programs, or a split world."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from petscsweep.logs.records import Event, Output, Report, Stage

Total = Callable[[list[float]], float]


def final_reports(reports: Sequence[Report]) -> dict[int, Report]:
    """By position. A report printed in mid-run is contained in the next, which takes over its output."""
    kept: dict[int, Report] = {}
    for index, report in enumerate(reports):
        if index and _continues(reports[index - 1], report):
            report = replace(report, output=_joined_output([kept.pop(index - 1).output, report.output]))
        kept[index] = report
    return kept


def _continues(earlier: Report, later: Report) -> bool:
    """No count has fallen, and an event that was not called in between has the very same time."""
    if (earlier.program, earlier.ranks, earlier.host) != (later.program, later.ranks, later.host):
        return False
    if not earlier.ranks or (earlier.time or 0) > (later.time or 0):
        return False
    now = {(event.stage, event.name): event for event in later.events}
    unchanged = []
    for event in earlier.events:
        since = now.get((event.stage, event.name))
        if not since or (since.count or 0) < (event.count or 0):
            return False
        if since.count == event.count:
            unchanged.append(since.time == event.time)
    return all(unchanged) and (bool(unchanged) or earlier.options == later.options)


def combine(reports: Sequence[Report], *, side_by_side: bool) -> Report:
    """One report for a whole run. Parts that ran in turn add up; of those that ran side by side, the slowest counts."""
    if len(reports) == 1:
        return reports[0]
    total: Total = max if side_by_side else sum
    longest = max(reports, key=lambda report: report.time or 0)
    stages: dict[str, list[Stage]] = {}
    events: dict[tuple[str | None, str], list[Event]] = {}
    options: dict[str, str | None] = {}
    for report in sorted(reports, key=lambda report: report is longest):
        options |= report.options or {}
        for stage in report.stages:
            stages.setdefault(stage.name, []).append(stage)
        for event in report.events:
            events.setdefault((event.stage, event.name), []).append(event)
    read = {name for report in reports for name in report.options or {} if name not in report.unused_options}
    return replace(
        longest,
        ranks=sum(report.ranks or 0 for report in reports) if side_by_side else longest.ranks,
        time=_total((report.time for report in reports), total),
        flop=_total((report.flop for report in reports), sum),
        options=options,
        unused_options={name: source for name, source in longest.unused_options.items() if name not in read},
        output=_joined_output([report.output for report in reports]),
        stages=[_joined_stage(same, total) for same in stages.values()],
        events=[_joined_event(same, total) for same in events.values()],
    )


def _total(values: Iterable[float | None], total: Total) -> float | None:
    listed = list(values)
    return None if None in listed else total([value or 0.0 for value in listed])


def _joined_stage(stages: list[Stage], total: Total) -> Stage:
    return Stage(stages[0].name, _total((s.time for s in stages), total), _total((s.flop for s in stages), sum))


def _joined_event(events: list[Event], total: Total) -> Event:
    """Ratios, shares and rates cannot be added, and are left unknown."""
    count = _total((event.count for event in events), total)
    return Event(
        events[0].stage,
        events[0].name,
        count=None if count is None else int(count),
        time=_total((event.time for event in events), total),
        flop=_total((event.flop for event in events), total),
        gpu_pct_flop=_total((event.gpu_pct_flop for event in events), max),
        cpu_to_gpu_mb=_total((event.cpu_to_gpu_mb for event in events), total),
        gpu_to_cpu_mb=_total((event.gpu_to_cpu_mb for event in events), total),
    )


def _joined_output(outputs: list[Output]) -> Output:
    return Output(
        unknowns=max((output.unknowns or 0 for output in outputs), default=0) or None,
        facts={name: value for output in outputs for name, value in output.facts.items()},
        iterations=tuple(count for output in outputs for count in output.iterations),
        endings=tuple(ending for output in outputs for ending in output.endings),
        fixed_work=any(output.fixed_work for output in outputs),
        blown_up=outputs[-1].blown_up,
        diverged=next((output.diverged for output in outputs if output.diverged), None),
    )
