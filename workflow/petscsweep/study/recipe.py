"""What one point of a sweep computes: its layout, options and environment."""

from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from petscsweep.errors import UserError
from petscsweep.machines.site import Layout, Site
from petscsweep.model.cells import Case, Params, as_text
from petscsweep.model.events import SET_UP_EVENTS, SYNCHRONISED_EVENTS
from petscsweep.model.options import GPU_TIME, Options
from petscsweep.paths import script_module
from petscsweep.study.backends import can_use_gpu, needs_gpu
from petscsweep.study.layout import LAYOUT_AXES, lay_out
from petscsweep.study.placeholders import fill
from petscsweep.study.programs import USER_PROGRAM, Program
from petscsweep.study.values import switch


class Recipe(Struct, frozen=True, gc=False):
    layout: Layout
    options: Options
    types: tuple[str, str]
    on_gpu: bool
    gpu_aware: bool
    gpu_timed: bool  # every run gets -log_view_gpu_time


@dataclass(frozen=True)
class CaseSpec:
    """One case of a study, with the study's shared settings folded in."""

    case: Case
    program: Program
    site: Site
    folder: Path
    command: tuple[str, ...]  # empty for a bundled driver
    options: Options
    axis_options: dict[str, str]
    env: dict[str, str]
    backends: dict[str, tuple[str, str]]
    type_options: tuple[str, ...]
    repeats: int
    kernel_times: bool
    time_limit: int
    time_limit_given: bool
    has_braces: bool  # whether any of its texts may hold a placeholder
    expected_time: int | None
    _layouts: dict[tuple[object, ...], Layout] = field(default_factory=dict)

    def layout(self, params: Params) -> Layout:
        key = (params[self.case.size_axis], *map(params.get, LAYOUT_AXES))
        if key not in self._layouts:
            size, per_gpu, per_node, threads = (int(value or 0) for value in key)
            self._layouts[key] = lay_out(self.site, self.case.size_axis, size, per_gpu, per_node, threads or 1)
        return self._layouts[key]

    def recipe(self, params: Params) -> Recipe:
        layout = self.layout(params)
        options = self.program.defaults | self.options
        for column, option in self.axis_options.items():
            if column in params:
                options[option] = None if params[column] is None else as_text(params[column])
        types = self._set_types(options, params)
        on_gpu = self._uses_gpu("".join(types), layout)
        gpu_aware = on_gpu and self._set_gpu_aware(options, params)
        if on_gpu and self.case.metric.event not in (None, *SYNCHRONISED_EVENTS):
            options[GPU_TIME] = None
        if self.program.mesh_options:
            copies = int(params[self.case.size_axis] or 1) if self.case.scaling == "weak" else 1
            options |= self.program.mesh_options(options, layout, copies, bool(self.command))
        gpu_timed = on_gpu and (GPU_TIME in options or self._metric_needs_gpu_time())
        return Recipe(layout, options, types, on_gpu, gpu_aware, gpu_timed)

    def _metric_needs_gpu_time(self) -> bool:
        metric = self.case.metric
        if not metric.all_events:
            return bool(metric.all_stages and self.command)  # the bundled drivers synchronise their own stages
        from_kernel_run = SET_UP_EVENTS if self.kernel_times else ()
        return not set(metric.all_events) <= {*SYNCHRONISED_EVENTS, *from_kernel_run}

    def _set_types(self, options: Options, params: Params) -> tuple[str, str]:
        vec, mat = self.backends[as_text(params.get("backend", "cpu"))]
        if "backend" in params or self.program is not USER_PROGRAM:
            for name in self.type_options:
                options.setdefault(name, vec if name.endswith("vec_type") else mat)
        return (
            options.get("-dm_vec_type") or options.get("-vec_type") or vec,
            options.get("-dm_mat_type") or options.get("-mat_type") or mat,
        )

    def _uses_gpu(self, types: str, layout: Layout) -> bool:
        if layout.gpus:
            return can_use_gpu(types)
        if needs_gpu(types) and not self.site.is_this_machine:
            raise UserError("a GPU backend needs GPUs: size by gpus or nodes, on a site with gpus_per_node")
        return needs_gpu(types)

    def _set_gpu_aware(self, options: Options, params: Params) -> bool:
        default = as_text(params.get("gpu_aware_mpi", self.site.gpu_aware_mpi))
        return switch(options.setdefault("-use_gpu_aware_mpi", default))

    def check_driver_options(self, options: Options) -> None:
        """What the driver would refuse on the compute node is refused before the queue wait."""
        if not self.command and (refusal := script_module("driver_options").refusal(self.case.program, options)):
            raise UserError(refusal)

    def computation(self, params: Params, recipe: Recipe, placeholders: tuple[str, ...]) -> object:
        """All that tells this cell from another. Nothing in it depends on where the study lies."""
        layout = recipe.layout
        filled = {name: as_text(params[name]) for name in placeholders if name in params}
        named_file = recipe.options.get("-options_file")
        return (
            self.command or self.case.program,
            (layout.nodes, layout.ranks, layout.gpus, layout.threads),
            recipe.options,
            recipe.types,
            self.env,
            filled,
            named_file and sha256((self.folder / fill(named_file, filled)).read_bytes()).hexdigest(),
        )
