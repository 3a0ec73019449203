"""Reading one case of a study file."""

import re
import shlex
from collections.abc import Callable
from typing import Any, TypeVar

from petscsweep.errors import UserError, suggest
from petscsweep.machines.site import Site
from petscsweep.model.cells import Case, Metric, as_text
from petscsweep.model.options import OPTIONS_FILES, Options
from petscsweep.study.backends import BACKENDS
from petscsweep.study.document import Document, Key
from petscsweep.study.options_file import option_name, option_value, read_options_file
from petscsweep.study.placeholders import BUILT_IN_PLACEHOLDERS, placeholders_in
from petscsweep.study.programs import DRIVERS, USER_PROGRAM
from petscsweep.study.recipe import CaseSpec
from petscsweep.study.settings import site_settings
from petscsweep.study.sweep import Sweep, SweepReader
from petscsweep.study.values import as_texts, duration, switch

DEFAULT_REPEATS = 3
DEFAULT_TIME_LIMIT = 600

_ONCE_DROPPED = re.compile(r"PETSC_OPTIONS\w*=|(OMP|OPENBLAS|MKL)_NUM_THREADS=(?!1\b)")

T = TypeVar("T")


class CaseReader:
    def __init__(self, document: Document, label: str, site: Site) -> None:
        self.document, self.label, self.site = document, label, site
        self.key: Key = ("cases", label)
        self.given: dict[str, Any] = document.data["cases"][label]
        self.folder = document.path.absolute().parent
        self.layers: list[tuple[Key, dict[str, Any]]] = [((), document.data), (self.key, self.given)]

    def read(self) -> tuple[CaseSpec, Sweep, tuple[str, ...]]:
        """The case, its sweep, and the placeholders that its texts use."""
        name, command = self.program()
        program = DRIVERS.get(name, USER_PROGRAM)
        options = self.options()
        env = {key: as_text(v) for _, layer in self.layers for key, v in (layer.get("env") or {}).items()}
        named = self.document.data.get("backends", {})
        backends = BACKENDS | {key: (pair["vec"], pair["mat"]) for key, pair in named.items()}
        inputs = tuple(as_texts(self.given.get("inputs") or []))
        texts = [*command, *env.values(), *filter(None, options.values())]
        placeholders = placeholders_in(texts)
        texts += inputs
        own_axes = {*program.axes, *placeholders} - set(BUILT_IN_PLACEHOLDERS)
        sweep = SweepReader(self.document, self.key, own_axes, backends).read(self.given)
        axis_options = {axis: o for axis, o in program.axes.items() if axis in sweep.columns} | sweep.options
        type_options = tuple(map(option_name, self.given.get("type_options", program.type_options)))
        # A swept options file is an axis, and so overrides the options.
        fixed = tuple(options) if OPTIONS_FILES.isdisjoint(axis_options.values()) else ()
        case = Case(
            name,
            self.given.get("scaling", "strong"),
            sweep.size_axis,
            self.metric(program.metric),
            sweep.size_followers,
            command=command,
            inputs=inputs,
            axis_options=axis_options,
            fixed_options=fixed + type_options if "backend" in sweep.columns else fixed,
            setup_exports=any(_ONCE_DROPPED.search(line) for line in self.site.setup),
            settings=site_settings(self.site, self.folder, uses_python=not command or "python" in placeholders),
        )
        spec = CaseSpec(
            case=case,
            program=program,
            site=self.site,
            folder=self.folder,
            command=command,
            options=options,
            axis_options=axis_options,
            env=env,
            backends=backends,
            type_options=type_options,
            repeats=self.setting("repeats", int, DEFAULT_REPEATS),
            kernel_times=self.setting("kernel_times", switch, True),
            time_limit=self.setting("time_limit", duration, DEFAULT_TIME_LIMIT),
            time_limit_given=any("time_limit" in layer for _, layer in self.layers),
            has_braces=any("{" in text for text in texts),
            expected_time=self.setting("expected_time", duration, None),
        )
        self.check_conflicts(spec, sweep)
        self.check_exported_options(spec)
        for placeholder in placeholders_in(texts):
            if placeholder not in (available := [*sweep.columns, *BUILT_IN_PLACEHOLDERS]):
                raise self.document.error(
                    (*self.key, "command" if placeholder in placeholders else "inputs"),
                    f"{{{placeholder}}} is not an axis; {suggest(placeholder, available)} "
                    f"(for the text itself, write {{{{{placeholder}}}}})",
                )
        return spec, sweep, placeholders

    def metric(self, default: Metric) -> Metric:
        given = self.given.get("metric", {})
        for one in ("stage", "event"):
            if one in given and f"{one}s" in given:
                raise self.document.error((*self.key, "metric", one), f"does not go with {one}s:; keep one")
        stage, event = (as_text(given[key]) if key in given else None for key in ("stage", "event"))
        stages, events = (tuple(dict.fromkeys(map(as_text, given.get(key, ())))) for key in ("stages", "events"))
        if stage is None and not (stages or events):
            stage = default.stage
        return Metric(stage, event, stages, events) if given else default

    def check_exported_options(self, spec: CaseSpec) -> None:
        """The launch line overrides PETSC_OPTIONS, which must not lose unseen to a default that the study never set."""
        exports = " ".join(line for line in self.site.setup if "PETSC_OPTIONS" in line)
        for option in re.findall(r"(?<![\w-])-[a-z]\w+", exports):
            is_default = option in spec.program.defaults or (option == "-use_gpu_aware_mpi" and self.site.gpus_per_node)
            if is_default and option not in (*spec.options, *spec.axis_options.values()):
                raise self.document.error(
                    ("site",),
                    f"setup exports {option} in PETSC_OPTIONS, which the launch line of {self.label} would override; "
                    "give it under options: instead",
                )

    def setting(self, name: str, convert: Callable[[Any], T], default: T) -> T:
        for key, layer in reversed(self.layers):
            if name in layer:
                return self.converted((*key, name), convert, layer[name])
        return default

    def converted(self, key: Key, convert: Callable[[Any], T], value: Any) -> T:
        try:
            return convert(value)
        except (UserError, ValueError) as error:
            raise self.document.error(key, str(error)) from None

    def program(self) -> tuple[str, tuple[str, ...]]:
        if "command" in self.given:
            if clash := {"program", "executable"} & self.given.keys():
                raise self.document.error((*self.key, min(clash)), "does not go with command:; keep one")
            command = self.given["command"]
            if isinstance(command, str):
                command = self.converted((*self.key, "command"), shlex.split, command)
            return "command", tuple(map(as_text, command))
        name = self.given.get("program", self.label)
        if name not in DRIVERS:
            remedy = f"give command: for your own, or program: for a bundled one ({suggest(name, DRIVERS)})"
            raise self.document.error(self.key, f"there is no program {name!r}; {remedy}")
        if "executable" not in self.given:
            return name, ()
        if not DRIVERS[name].has_c_original:
            raise self.document.error((*self.key, "executable"), f"is not for {name}; run other programs by command:")
        return name, (self.given["executable"],)

    def options(self) -> Options:
        options: Options = {}
        for key, layer in self.layers:
            if "options_file" in layer:
                path = self.folder / layer["options_file"]
                options |= self.converted((*key, "options_file"), read_options_file, path)
            own: Options = {}
            for given, value in (layer.get("options") or {}).items():
                name = self.converted((*key, "options", given), option_name, given)
                if name in own:
                    raise self.document.error((*key, "options", given), f"duplicate key: {name} is given twice")
                own[name] = option_value(value)
            options |= own
        return options

    def check_conflicts(self, spec: CaseSpec, sweep: Sweep) -> None:
        """An option that two keys set would leave a column in the table that says something untrue."""
        setters = dict.fromkeys(map(option_name, self.given.get("options") or {}), "options")
        by_axis = list(spec.axis_options.items())
        by_axis += [("backend", option) for option in spec.type_options if "backend" in sweep.columns]
        if "gpu_aware_mpi" in sweep.columns:
            by_axis.append(("gpu_aware_mpi", "-use_gpu_aware_mpi"))
        for axis, option in by_axis:
            fixed = option in spec.options and axis in ("backend", "gpu_aware_mpi")
            if option in setters or fixed:
                other = setters.get(option, "options")
                raise self.document.error((*self.key, "sweep"), f"both {axis} and {other} set {option}; keep one")
            setters[option] = axis
        if spec.options.get("-log_view") or "-log_view" in spec.axis_options.values():
            raise self.document.error(
                (*self.key, "options", "-log_view"), "remove it: each run's report is kept in its cell's folder"
            )
