"""A study's results as a whole: its rows, and the groups of them that answer each question."""

import re
from collections.abc import Hashable, Sequence
from copy import copy
from functools import cache, cached_property
from typing import NamedTuple

from petscsweep.analysis.best import Contest, contests
from petscsweep.analysis.latency import Fit, fit_latency
from petscsweep.analysis.rows import Row, group, make_row, varying_axes
from petscsweep.analysis.scaling import relate
from petscsweep.analysis.search import SearchResult
from petscsweep.measure.results import Kernel
from petscsweep.measure.snapshot import Snapshot
from petscsweep.model.cells import SIZE_AXES, Cell, as_text
from petscsweep.model.options import is_layout
from petscsweep.plan.standings import standings
from petscsweep.store.ingredients import vintages


class KernelRate(NamedTuple):
    """Per GPU where the cell's GPUs are known, per node on CPUs, and else per rank."""

    row: Row
    kernel: Kernel
    per: str
    size: float | None
    gbs: float
    peak: float | None

    @property
    def time_per_call(self) -> float | None:
        return self.kernel.time / self.kernel.calls if self.size else None


class KernelSweep(NamedTuple):
    rates: list[KernelRate]
    fit: Fit


class Analysis:
    def __init__(self, snapshot: Snapshot) -> None:
        self.manifest = snapshot.manifest
        self.rows = _rows_of(snapshot)
        relate(self.rows)
        searched = {row.cell.digest: row for row in self.rows if row.cell.searched}
        self.searches = [
            SearchResult(own, searched) for case in self.manifest.cases for own in standings(snapshot, case)
        ]
        self.contests = {
            rows[0].cell.case: self._contests(rows) for rows in group(self.rows, lambda row: row.cell.case)
        }
        for own in self.contests.values():
            _mark_winners(own)

    def searches_in(self, rows: list[Row]) -> list[SearchResult]:
        digests = {row.cell.digest for row in rows if row.cell.searched}
        return [own for own in self.searches if any(trial.cell.digest in digests for trial in own.standing.all_trials)]

    def _contests(self, rows: list[Row]) -> list[Contest]:
        return (
            [own.contest() for own in self.searches_in(rows) if own.ranking] if rows[0].case.search else contests(rows)
        )

    def only(self, cells: Sequence[Cell]) -> Analysis:
        """With fewer rows. Their baselines stay those of the whole study."""
        chosen, narrowed = {cell.id for cell in cells}, copy(self)
        narrowed.rows = [row for row in self.rows if row.cell.id in chosen]
        return narrowed

    def rank_again(self) -> None:
        """After `only`, so that the winners are those of the part."""
        for rows in group(self.rows, lambda row: row.cell.case):
            for row in rows:
                row.best = None
            _mark_winners(self.best(rows))

    @property
    def has_results(self) -> bool:
        return any(row.result.attempts for row in self.rows)

    @cached_property
    def problem_axes(self) -> dict[str, list[str]]:
        """By case: the axes, other than the size, along which the number of unknowns changes."""
        found = {}
        for rows in group((row for row in self.rows if _problem_size(row)), lambda row: row.cell.case):
            fixed = (*SIZE_AXES, *rows[0].case.size_followers)
            axes = [axis for axis in varying_axes(rows) if axis not in fixed and not is_layout(axis)]
            found[rows[0].cell.case] = [axis for axis in axes if _changes_problem(rows, axis)]
        return found

    def static_series(self, rows: list[Row], *, of_kernels: bool = False) -> list[list[Row]]:
        """Finished cells that differ only in the size of the problem, smallest first.

        Kernel times always come from a run with -log_view_gpu_time, so for them only the build must agree.
        """

        def key(row: Row) -> Hashable:
            axes = self.problem_axes.get(row.cell.case, [])
            # poisson:16 and poisson:32 are one problem at two sizes; poisson:16 and saddle:16 are not.
            kinds = tuple(re.sub(r"[\d.]+", "", as_text(row.cell.params.get(axis))) for axis in axes)
            return (
                row.others(*axes),
                kinds,
                (row.run.platform, row.vintage) if of_kernels and row.run else row.conditions,
            )

        return group(sorted((row for row in rows if row.time), key=_problem_size), key)

    def kernel_rates(self, row: Row) -> list[KernelRate]:
        cell, machine = row.cell, row.machine
        devices, per = (cell.gpus, "GPU") if row.on_gpu else (cell.nodes, "node")
        peak = machine.gpu_bandwidth_gbs if row.on_gpu else machine.cpu_bandwidth_gbs
        ranks = (cell.ranks or 1) / devices if devices else 1
        per = per if devices else "rank"
        return [
            KernelRate(row, k, per, k.size and k.size * ranks, k.bytes * ranks / k.time / 1e9, peak)
            for k in row.measured.kernels
        ]

    def kernel_sweeps(self, series: list[Row]) -> list[KernelSweep]:
        rates = [rate for row in series for rate in self.kernel_rates(row) if rate.size]
        sweeps = [
            [rate for rate in rates if rate.kernel.event == name] for name in sorted({r.kernel.event for r in rates})
        ]
        return [KernelSweep(own, fit_latency([(r.size or 0, r.time_per_call or 0) for r in own])) for own in sweeps]

    def best(self, rows: list[Row]) -> list[Contest]:
        """The contests among these rows of one case."""
        label = rows[0].cell.case
        is_whole_case = len(rows) == sum(cell.case == label for cell in self.manifest.cells)
        return self.contests[label] if is_whole_case else self._contests(rows)


def _mark_winners(found: list[Contest]) -> None:
    for contest in found:
        for row in (*(entry.row for entry in contest.ranking), *contest.left_out):
            row.best = contest.is_decided and row is contest.winner.row


def _rows_of(snapshot: Snapshot) -> list[Row]:
    rows = [make_row(snapshot, cell) for cell in snapshot.manifest.cells]
    build_of = cache(lambda name, platform: snapshot.ingredients[name].build_name(platform))
    for own in group((row for row in rows if row.run), lambda row: row.cell.case):
        runs = [row.measured.runs[-1] for row in own]
        made_of = {run.ingredients: snapshot.ingredients[run.ingredients] for run in runs}
        vintage = vintages(made_of, snapshot.written_by_runs)
        for row, run in zip(own, runs, strict=True):
            row.vintage, row.build = vintage[run.ingredients], build_of(run.ingredients, run.platform)
    return rows


def _problem_size(row: Row) -> float:
    lengths = [kernel.size for kernel in row.measured.kernels if kernel.size]
    return row.unknowns or max(lengths, default=0) * (row.cell.ranks or 1)


def _changes_problem(rows: list[Row], axis: str) -> bool:
    sizes = ([_problem_size(row) for row in line] for line in group(rows, lambda row: row.others(axis)))
    return any(max(line) > 1.2 * min(line) for line in sizes)
