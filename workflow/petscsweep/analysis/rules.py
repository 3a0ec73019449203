"""What an expert looks for in one log. Each rule has its thresholds above it, with the reason for them."""

import re
from collections.abc import Callable, Iterator

from petscsweep.analysis.focus import Focus
from petscsweep.analysis.kernels import SAME_SIZE, VECTOR_KERNELS, Units, halo_events
from petscsweep.errors import nearest_word
from petscsweep.logs.events import SOLVERS
from petscsweep.logs.records import Event
from petscsweep.logs.stages import is_benchmark
from petscsweep.store.records import Finding
from petscsweep.study.backends import can_use_gpu

Rule = Callable[[Focus], Iterator[Finding]]

_STREAMING = ("VecAXPY", "VecAYPX", "VecPointwiseMult")
_REDUCTIONS = ("VecDot", "VecTDot", "VecNorm")
_COPY_EVENT = re.compile(r"Copy(To|Fr|From)$")
_HALO_EVENT = re.compile(r"VecScatter|SF|DM(Global|Local)To")
REPEATED = 3  # calls; fewer are set-up, where a one-off cost is normal


def _warn(code: str, focus: Focus, event: Event | None, message: str, share: float | None = None) -> Finding:
    return Finding(
        code, "warning", event.stage if event else focus.stage, event.name if event else None, message, share
    )


def _amount(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _innermost(events: list[Event]) -> Event | None:
    return min(events, key=lambda e: (e.name in SOLVERS, e.time or 0, e.flop or 0), default=None)


def _copies(event: Event, to_host: bool) -> tuple[float, float]:
    count, mb = (
        (event.gpu_to_cpu_count, event.gpu_to_cpu_mb) if to_host else (event.cpu_to_gpu_count, event.cpu_to_gpu_mb)
    )
    return count or 0, mb or 0


def _copies_on_every_call(event: Event, to_host: bool) -> bool:
    return (event.count or 0) >= REPEATED and _copies(event, to_host)[0] >= 0.9 * (event.count or 0)


# Below 1 MB a copy is a norm or a halo, and costs latency, not bandwidth.
BULK_MB = 1.0
COPY_SHARE = 0.02


def gpu_copies(focus: Focus) -> Iterator[Finding]:
    events = [event for event in focus.events.values() if event.cpu_to_gpu_mb or event.gpu_to_cpu_mb]
    halo = [_copies(event, way) for event in halo_events(focus) for way in (True, False)]
    explained: set[tuple[bool, tuple[float, float]]] = set()
    for event in sorted(
        events, key=lambda e: (e.name in SOLVERS, -_copies(e, True)[1] - _copies(e, False)[1], e.name[:2] != "TS")
    ):
        ways = [
            way
            for way in (True, False)
            if _copies_on_every_call(event, way)
            and (_copies(event, way)[1] - max((mb for _, mb in halo), default=0)) / _copies(event, way)[0] >= BULK_MB
        ]
        seen = {(way, _copies(event, way)) for way in ways}
        if not ways or seen & explained or (explained and event.name in SOLVERS):
            continue
        if _COPY_EVENT.search(event.name) or _HALO_EVENT.match(event.name):
            continue
        seconds = sum(_copying_time(focus, event, way) for way in ways)
        if seconds and focus.share(seconds) < COPY_SHARE:
            continue
        explained |= seen
        amounts = " and ".join(
            f"{_amount(_copies(event, way)[1] / (event.count or 1))} MB from {'GPU to host' if way else 'host to GPU'}"
            for way in ways
        )
        cost = f", which takes {min(seconds / event.time, 1):.0%} of its time" if seconds and event.time else ""
        remedy = (
            "PETSc's parallel sparse-times-dense product adds its off-diagonal part on the host: try one rank, "
            "or the bundled SpMM's method: resident."
            if event.name == "MatMatMultNum"
            else "Keep the data on the device: assemble with MatSetValuesCOO, and avoid VecGetArray in this event."
        )
        message = f"{event.name} copies {amounts} on each of its {event.count:,} calls{cost}. {remedy}"
        yield _warn("gpu-copies", focus, event, message, focus.share(seconds) if seconds else None)


def _copying_time(focus: Focus, event: Event, to_host: bool) -> float:
    copiers = [e for e in focus.events.values() if _COPY_EVENT.search(e.name) and _copies(e, to_host)[1]]
    moved = sum(_copies(copier, to_host)[1] for copier in copiers)
    part = _copies(event, to_host)[1] / moved if moved else 0
    return sum(copier.time or 0 for copier in copiers) * (1 if part > 0.9 else part)


HEAVY = 0.2  # of the stage's flop, and of its time
MOSTLY_HOST = 50  # percent of flop on the GPU


def cpu_fallback(focus: Focus) -> Iterator[Finding]:
    options = focus.report.options or {}
    asked = any(name.endswith(("vec_type", "mat_type")) and can_use_gpu(value or "") for name, value in options.items())
    on_host = [
        event
        for event in focus.events.values()
        if event.gpu_pct_flop is not None
        and event.gpu_pct_flop < MOSTLY_HOST
        and (event.stage_pct_flop or 0) >= 100 * HEAVY
        and (event.time is None or focus.share(event.time) >= HEAVY)
    ]
    if (focus.on_gpu or asked) and (event := _innermost(on_host)):
        message = (
            f"{event.name} does {event.gpu_pct_flop:.0f}% of its flop on the GPU"
            + (f" and takes {focus.share(event.time):.0%} of the time" if event.time else "")
            + ". Check that its Vec and Mat types are device types (-ksp_view) and that PETSc has a device "
            "version of the operation; for a product, a partition with fewer off-diagonal nonzeros also helps."
        )
        yield _warn("cpu-fallback", focus, event, message, event.time and focus.share(event.time))


# On a healthy GPU, streaming kernels are within a factor of 1.5 of each other in bytes per second and
# reductions within 3. Shorter vectors measure latency. Reductions are never set against streaming kernels.
APART = {_STREAMING: 3.0, _REDUCTIONS: 4.0}
LONG_VECTOR = 500_000
WORTH_FIXING = 0.03


def kernel_anomaly(focus: Focus) -> Iterator[Finding]:
    units = Units.of(focus.report)
    for names, apart in APART.items():
        events = [e for name in names if (e := focus.events.get(name)) and e.gpu_mflops and e.time and e.count]
        events = [event for event in events if units.entries_per_call(event) >= LONG_VECTOR]
        lengths = list(map(units.entries_per_call, events))
        if not events or max(lengths) > SAME_SIZE * min(lengths):
            continue
        rates = {event.name: (event.gpu_mflops or 0) * units.bytes_per_flop(event.name) / 1e3 for event in events}
        slow, fast = (pick(events, key=lambda event: rates[event.name]) for pick in (min, max))
        ratio = rates[slow.name] / rates[fast.name]
        share = focus.share((slow.time or 0) * (1 - ratio))
        if ratio < 1 / apart and share >= WORTH_FIXING:
            message = (
                f"{slow.name} moves {_amount(rates[slow.name])} GB/s on the GPU, {ratio:.2f} of {fast.name}'s "
                f"{_amount(rates[fast.name])} GB/s on vectors as long; up to {share:.0%} of the time is at stake. "
                "Try another backend or a newer vendor library, and profile this kernel."
            )
            yield _warn("kernel-anomaly", focus, slow, message, share)


COMMUNICATION_SHARE = 0.25
HUGE_MESSAGE = 256e6  # bytes: a halo is a surface, and no surface is this large


def comm_bound(focus: Focus) -> Iterator[Finding]:
    halo = halo_events(focus)
    if focus.report.ranks == 1 or not any(event.messages or event.reductions for event in focus.events.values()):
        return
    waits = {event.name: focus.mean_time(event) for event in halo}
    reducing = {n: _waiting(focus, e) for n in (*_REDUCTIONS, "VecMDot") if (e := focus.events.get(n)) and e.reductions}
    exchange, reductions = focus.share(sum(waits.values())), focus.share(sum(reducing.values()))
    if exchange + reductions >= COMMUNICATION_SHARE:
        worst = focus.events[max(waits | reducing, key=(waits | reducing).__getitem__)]
        message = (
            f"Halo exchange takes {exchange:.0%} of the time and waiting in reductions {reductions:.0%}, most of it "
            f"in {worst.name}. Give each rank more work, and check placement and GPU-aware MPI."
            + " -ksp_type pipecg or pgmres hides the reductions."
            * (reductions > exchange / 2)
        )
        yield _warn("comm-bound", focus, worst, message, min(exchange + reductions, 1.0))
        return
    huge = [e for e in focus.events.values() if (e.message_length or 0) >= HUGE_MESSAGE and (e.count or 0) >= REPEATED]
    if (event := _innermost([e for e in huge if (e.stage_pct_time or 0) >= 100 * HEAVY])) and event.message_length:
        share = (event.stage_pct_time or 0) / 100
        message = (
            f"{event.name} sends messages of {event.message_length / 1e9:.2g} GB on average and takes {share:.0%} of "
            "the time: most of the data crosses between ranks. Reorder or repartition the matrix (ParMETIS, RCM)."
        )
        yield _warn("comm-bound", focus, event, message, min(share, 1.0))


def _waiting(focus: Focus, event: Event) -> float:
    """A reduction's time, less that of its own arithmetic."""
    mean = focus.mean_time(event)
    if event.gpu_mflops and event.total_mflops:
        return mean * max(1 - event.total_mflops / event.gpu_mflops, 0)
    axpy = focus.events.get("VecAXPY")
    if axpy and axpy.flop and event.flop:
        return max(mean - focus.mean_time(axpy) * event.flop / axpy.flop, 0)
    return max(mean - (event.time or 0) / event.time_ratio, 0) if event.time_ratio else 0.0


# Ratios near 2 are everyday noise in waiting events, and a large ratio on a short event costs nothing.
UNEVEN = 3.0
IMBALANCE_SHARE = 0.1
NOTICEABLE = 0.05  # seconds


def imbalance(focus: Focus) -> Iterator[Finding]:
    gaps = {
        e.name: e.time - e.time / e.time_ratio
        for e in focus.events.values()
        if e.time and e.time_ratio and e.time_ratio >= UNEVEN
    }
    name = max(gaps, key=gaps.__getitem__, default=None)
    if name and gaps[name] >= NOTICEABLE and (share := focus.share(gaps[name])) >= IMBALANCE_SHARE:
        event = focus.events[name]
        message = (
            f"{name} takes {event.time_ratio:.1f} times as long on the slowest rank as on the fastest, a gap of "
            f"{gaps[name]:.3g} s or {share:.0%} of the time. Ranks that wait here were early elsewhere: check the "
            "partition and the binding, and run with -log_sync to see where the delay starts."
        )
        yield _warn("imbalance", focus, event, message, share)


# A launch with its wait costs 5 to 30 microseconds. Every data-centre GPU streams about 1 TB/s or more.
LAUNCH_SCALE = 50e-6
GPU_BANDWIDTH = 1e12
VECTOR_SHARE = 0.25


def latency_bound(focus: Focus) -> Iterator[Finding]:
    kernels = [e for name in VECTOR_KERNELS if (e := focus.events.get(name)) and e.gpu_pct_flop and e.time]
    event = max(
        (e for e in kernels if e.name in _STREAMING and (e.count or 0) >= 20),
        key=lambda e: e.count or 0,
        default=None,
    )
    share = focus.share(sum(map(focus.mean_time, kernels)))
    if not event or share < VECTOR_SHARE:
        return
    units = Units.of(focus.report)
    per_call, entries = (event.time or 0) / (event.count or 1), units.entries_per_call(event)
    if 2 * entries * units.bytes_per_entry(event.name) / GPU_BANDWIDTH < per_call < LAUNCH_SCALE:
        message = (
            f"{event.name} takes {per_call * 1e6:.0f} µs a call on {_amount(entries)} entries, which is mostly launch "
            f"latency, and vector kernels take {share:.0%} of the time. Put more unknowns on each GPU (a million "
            "or more), or run this size on CPUs."
        )
        yield _warn("latency-bound", focus, event, message, share)


STAGED = 0.25  # of the calls; the rest may be scatters within a rank, as under fieldsplit


def no_gpu_aware_mpi(focus: Focus) -> Iterator[Finding]:
    halo = halo_events(focus)
    staged = [e for e in halo if e.messages and (e.gpu_to_cpu_count or 0) >= max(STAGED * (e.count or 0), REPEATED)]
    if staged and focus.on_gpu:
        event = max(staged, key=lambda e: e.gpu_to_cpu_mb or 0)
        share = focus.share(sum(map(focus.mean_time, halo))) or None
        message = (
            f"{event.name} makes {event.gpu_to_cpu_count:,.0f} copies to the host in {event.count:,} calls "
            f"({_amount(event.gpu_to_cpu_mb or 0)} MB a rank), so the halo goes through host memory"
            + (f"; the exchange takes {share:.0%} of the time" if share else "")
            + ". Use a GPU-aware MPI, with -use_gpu_aware_mpi true."
        )
        yield _warn("no-gpu-aware-mpi", focus, event, message, share)


SET_UP_SHARE = 0.1
_SET_UP = ("MatLoad", "PCSetUp", "MatMatMultSym")


def no_warmup(focus: Focus) -> Iterator[Finding]:
    calls = (focus.event and focus.event.count) or (REPEATED if is_benchmark(focus.stage) else 0)
    once = [event for event in focus.events.values() if (event.count or 0) < REPEATED]
    uploads = [
        e for e in once if e.name.startswith("Mat") and e.name.endswith("CopyTo") and (e.cpu_to_gpu_mb or 0) >= BULK_MB
    ]
    costly = [event for event in once if event.name in _SET_UP and focus.share(event.time or 0) >= SET_UP_SHARE]
    if calls and (events := uploads + costly):
        share = focus.share(sum(event.time or 0 for event in events)) or None
        first = (
            f"first-touch copies ({_amount(sum(e.cpu_to_gpu_mb or 0 for e in uploads))} MB to the GPU)"
            if uploads
            else "set-up"
        )
        message = (
            f"The stage that is timed includes {first}: {', '.join(event.name for event in events)}"
            + (f", {share:.0%} of its time" if share else "")
            + ". Run once before timing, and push a PetscLogStage round the rest."
        )
        # A program that solves once has nothing to warm up, and its set-up is part of its cost.
        severity = "warning" if uploads and (calls >= REPEATED or is_benchmark(focus.stage)) else "note"
        yield Finding("no-warmup", severity, events[0].stage, (focus.event or events[0]).name, message, share)


def gpu_untimed(focus: Focus) -> Iterator[Finding]:
    events = focus.report.events
    if hidden := [event for event in events if event.time is None and event.gpu_pct_flop is not None]:
        named = focus.event if focus.event and focus.event.time is None else None
        message = (
            f"{len(hidden)} of {len(events)} events have no time, and stage times and %T do not wait for the GPU. Only "
            "KSPSolve, SNESSolve, TSStep and TaoSolve are timed. For kernel times, add one run with -log_view_gpu_time."
        )
        yield _warn("gpu-untimed", focus, named, message)


# Options that a correct run may leave unread.
HARMLESS = re.compile(
    r"-(use_gpu_aware_mpi|skip_petscrc|options_left|log_view\w*|petscpartitioner_\w+|on_error_\w+|malloc\w*"
    r"|\w*_converged_reason)$"
)
_TYPE_PAIRS = {
    "-vec_type": "-dm_vec_type",
    "-mat_type": "-dm_mat_type",
    "-dm_vec_type": "-vec_type",
    "-dm_mat_type": "-mat_type",
}
_COMMON = (
    *_TYPE_PAIRS,
    "-ksp_type",
    "-pc_type",
    "-ksp_rtol",
    "-ksp_max_it",
    "-snes_type",
    "-ts_type",
    "-ts_adapt_type",
    "-dm_refine",
)


def unused_option(focus: Focus) -> Iterator[Finding]:
    unused, options = focus.report.unused_options, focus.report.options or {}
    # A backend is given both with and without -dm_, and a program reads one form, or has no matrix.
    both_forms = {name for name, twin in _TYPE_PAIRS.items() if twin in options}
    names = [name for name in unused if not HARMLESS.match(name) and name not in both_forms]
    if names:
        near = {name: nearest_word(name, set(_COMMON) - set(options), 0.9) for name in names}
        listed = ", ".join(name + f" (did you mean {near[name]}?)" * bool(near[name]) for name in names)
        by_user = any(unused[name] != "code" for name in names)
        message = f"PETSc never read {listed}, so the run is not the one that was asked for. Check spelling and prefix."
        yield Finding("unused-option", "warning" if by_user else "note", None, None, message)


def debug_build(focus: Focus) -> Iterator[Finding]:
    if "debug" in focus.report.banners:
        message = (
            "PETSc was built for debugging, which is two or three times slower. Configure it with --with-debugging=0."
        )
        yield Finding("debug-build", "warning", None, None, message, 0.5)


RULES: tuple[Rule, ...] = (
    gpu_copies, cpu_fallback, kernel_anomaly, comm_bound, imbalance, latency_bound, no_gpu_aware_mpi, no_warmup,
    gpu_untimed, unused_option, debug_build,
)  # fmt: skip
