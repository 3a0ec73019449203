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
from petscsweep.study.builds import Build
from petscsweep.study.layout import LAYOUT_AXES, lay_out
from petscsweep.study.placeholders import escaped, fill, has_braces, names_used, placeholders_in, with_axes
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
    prefix: tuple[str, ...]
    stdin: str
    is_per_run: bool  # each run starts in a folder of its own
    options: Options
    axis_options: dict[str, str]
    env: dict[str, str]
    backends: dict[str, tuple[str, str]]
    builds: dict[str, Build]  # empty unless the case has that axis
    type_options: tuple[str, ...]
    repeats: int
    kernel_times: bool
    time_limit: int
    time_limit_given: bool
    expected_time: int | None
    has_braces: bool  # whether any of its texts may hold a placeholder
    placeholders: tuple[str, ...]  # the names that they use, leaving `inputs` aside
    run_placeholders: frozenset[str]  # those of them that are known only when a run is launched
    _layouts: dict[tuple[object, ...], Layout] = field(default_factory=dict)

    def layout(self, params: Params) -> Layout:
        if self.case.size_axis not in params:
            raise UserError(f"this cell has no {self.case.size_axis}; give it under every value, or outside them")
        key = (params[self.case.size_axis], *map(params.get, LAYOUT_AXES))
        if key not in self._layouts:
            size, per_gpu, per_node, threads = (int(value or 0) for value in key)
            self._layouts[key] = lay_out(self.site, self.case.size_axis, size, per_gpu, per_node, threads or 1)
        return self._layouts[key]

    @property
    def varies_by_run(self) -> bool:
        return self.is_per_run or bool(self.run_placeholders)

    @property
    def names_files(self) -> bool:
        """Of the user's own, which may be missing."""
        return bool(self.command or self.prefix or self.stdin or self.builds)

    def build(self, params: Params) -> Build | None:
        return self.builds.get(as_text(params.get("build"))) if self.builds else None

    def environment(self, params: Params) -> dict[str, str]:
        build = self.build(params)
        return self.env | build.env if build else self.env

    def values(self, params: Params, layout: Layout, types: tuple[str, str], **of_launch: str | int) -> Params:
        """For its placeholders. Until the launch, stand-ins take the place of what only that can give."""
        known: Params = {"python": "python", "cell": "", "repeat": 1, "run_dir": "", **of_launch}
        known |= {"nodes": layout.nodes, "ranks": layout.ranks, "gpus": layout.gpus}
        return with_axes(known | {"vec_type": types[0], "mat_type": types[1]}, params)

    def recipe(self, params: Params) -> Recipe:
        layout = self.layout(params)
        options = self.program.defaults | self.options
        for column, option in self.axis_options.items():
            if column in params:
                options[option] = None if params[column] is None else as_text(params[column])
        types = self._set_types(options, params)
        if self.has_braces:
            self._compute(options, params, layout, types)
        on_gpu = self._uses_gpu("".join(types), layout)
        gpu_aware = on_gpu and self._set_gpu_aware(options, params)
        if on_gpu and self.case.metric.event not in (None, *SYNCHRONISED_EVENTS):
            options[GPU_TIME] = None
        if self.program.mesh_options:
            copies = int(params[self.case.size_axis] or 1) if self.case.scaling == "weak" else 1
            options |= self.program.mesh_options(options, layout, copies, bool(self.command))
        gpu_timed = on_gpu and (GPU_TIME in options or self._metric_needs_gpu_time())
        return Recipe(layout, options, types, on_gpu, gpu_aware, gpu_timed)

    def _compute(self, options: Options, params: Params, layout: Layout, types: tuple[str, str]) -> None:
        """At once, so that a driver's numbers can be checked. Bare names in `options` are left for the launch."""
        for name, text in options.items():
            if text and has_braces(text) and self._is_filled_at_once(name, text):
                options[name] = escaped(fill(text, self.values(params, layout, types)))

    def _is_filled_at_once(self, option: str, text: str) -> bool:
        placeholders = placeholders_in([text])
        is_due = any(own.compute or option in self.axis_options.values() for own in placeholders)
        return is_due and {"python", *self.run_placeholders}.isdisjoint(names_used([text]))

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

    def computation(self, params: Params, recipe: Recipe) -> object:
        """All that tells this cell from another. Nothing in it depends on where the study lies."""
        layout, env, build = recipe.layout, self.environment(params), self.build(params)
        filled = {name: as_text(params[name]) for name in self.placeholders if name in params}
        values = self.values(params, layout, recipe.types) if self.has_braces else {}
        if self.has_braces:
            filled |= {f"{name} is": as_text(values[name]) for name in filled if values[name] != params[name]}
            for placeholder in placeholders_in(filter(None, recipe.options.values())):
                placeholder.value(values)  # so that one which cannot be filled is refused now
            for placeholder in placeholders_in([*self.command, *self.prefix, *env.values(), *self.case.inputs]):
                value = placeholder.value(values)
                if placeholder.compute:
                    filled[placeholder.text] = value
        named_file = recipe.options.get("-options_file")
        parts = (
            self.command or self.case.program,
            (layout.nodes, layout.ranks, layout.gpus, layout.threads),
            recipe.options,
            recipe.types,
            env,
            filled,
            named_file and sha256((self.folder / fill(named_file, values)).read_bytes()).hexdigest(),
        )
        rest = self.prefix, self.stdin, build and build.name
        return (*parts, rest) if any(rest) else parts
