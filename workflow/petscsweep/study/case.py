"""Reading one case of a study file."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from petscsweep.errors import suggest
from petscsweep.machines.site import Site
from petscsweep.model.cells import Case, Metric, as_text
from petscsweep.model.options import OPTIONS_FILES, Options
from petscsweep.study.backends import BACKENDS
from petscsweep.study.builds import read_builds
from petscsweep.study.command import arguments_of
from petscsweep.study.document import Document, Key
from petscsweep.study.options_file import OptionsFile, option_name, option_value, read_options_file
from petscsweep.study.placeholders import OF_CELL, OF_RUN, has_braces, names_used
from petscsweep.study.programs import DRIVERS, USER_PROGRAM
from petscsweep.study.recipe import CaseSpec
from petscsweep.study.settings import site_settings
from petscsweep.study.sweep import Sweep, SweepReader
from petscsweep.study.values import as_texts, duration, switch

DEFAULT_REPEATS = 3
DEFAULT_TIME_LIMIT = 600

_ONCE_DROPPED = re.compile(r"PETSC_OPTIONS\w*=|(OMP|OPENBLAS|MKL)_NUM_THREADS=(?!1\b)")


class CaseReader:
    """`files` are the options files that have been read, by name. Any other is read, and added."""

    def __init__(self, document: Document, label: str, site: Site, files: dict[str, OptionsFile]) -> None:
        self.document, self.label, self.site, self.files = document, label, site, files
        self.key: Key = ("cases", label)
        self.given: dict[str, Any] = document.data["cases"][label]
        self.folder = document.path.absolute().parent
        self.layers: list[tuple[Key, dict[str, Any]]] = [((), document.data), (self.key, self.given)]
        self.aliases: dict[str, str] = {}
        self.templates: dict[str, Key] = {}  # each text that has a brace, and where it is given

    def read(self) -> tuple[CaseSpec, Sweep]:
        options = self.options()
        name, command = self.program()
        program, prefix = DRIVERS.get(name, USER_PROGRAM), self.arguments("prefix")
        env = {key: value for at, layer in self.layers for key, value in self.variables(at, layer)}
        named = self.document.data.get("backends", {})
        backends = BACKENDS | {key: (pair["vec"], pair["mat"]) for key, pair in named.items()}
        stdin = self.noted((*self.key, "stdin"), as_text(self.given.get("stdin")))
        in_axes = list(_texts_in([self.given.get(key) for key in ("sweep", "zip", "include")]))
        for text in in_axes:
            self.noted((*self.key, "sweep"), text)
        builds = read_builds(self.document) if "build" in in_axes else {}
        for build in builds.values():
            for key, value in build.env.items():
                self.noted(("builds", build.name, "env", key), value)
        placeholders = names_used(self.templates)
        inputs = [self.noted((*self.key, "inputs"), text) for text in as_texts(self.given.get("inputs") or [])]
        own_axes = {*program.axes, *placeholders} - set(OF_CELL)
        choices = {"backend": backends.keys()} | ({"build": builds.keys()} if builds else {})
        sweep = SweepReader(self.document, self.key, own_axes, choices).read(self.given)
        axis_options = {axis: o for axis, o in program.axes.items() if axis in sweep.columns}
        axis_options |= {axis: self.unaliased(option) for axis, option in sweep.options.items()}
        type_options = tuple(map(option_name, self.given.get("type_options", program.type_options)))
        # A swept options file is an axis, and so overrides the options.
        fixed = tuple(options) if OPTIONS_FILES.isdisjoint(axis_options.values()) else ()
        builds = builds if "build" in sweep.columns else {}
        uses_python = not command or "python" in placeholders
        case = Case(
            name,
            self.given.get("scaling", "strong"),
            sweep.size_axis,
            self.metric(program.metric),
            sweep.size_followers,
            command=command,
            inputs=(*inputs, stdin) if stdin else tuple(inputs),
            axis_options=axis_options,
            fixed_options=fixed + type_options if "backend" in sweep.columns else fixed,
            setup_exports=any(_ONCE_DROPPED.search(line) for line in self.site.setup),
            settings=site_settings(self.site, self.folder, uses_python=uses_python),
            build_settings={
                name: site_settings(build.on(self.site), self.folder, uses_python=uses_python)
                for name, build in builds.items()
            },
        )
        used = self.check_placeholders(sweep)
        spec = CaseSpec(
            case=case,
            program=program,
            site=self.site,
            folder=self.folder,
            command=command,
            prefix=prefix,
            stdin=stdin,
            is_per_run=self.given.get("workdir") == "per-run",
            options=options,
            axis_options=axis_options,
            env=env,
            backends=backends,
            builds=builds,
            type_options=type_options,
            repeats=self.setting("repeats", int, DEFAULT_REPEATS),
            kernel_times=self.setting("kernel_times", switch, True),
            time_limit=self.setting("time_limit", duration, DEFAULT_TIME_LIMIT),
            time_limit_given=any("time_limit" in layer for _, layer in self.layers),
            expected_time=self.setting("expected_time", duration, None),
            has_braces=bool(self.templates),
            placeholders=placeholders,
            run_placeholders=frozenset(used).intersection(OF_RUN).difference(sweep.columns),
        )
        self.check_conflicts(spec, sweep)
        self.check_exported_options(spec)
        return spec, sweep

    def noted(self, key: Key, text: str) -> str:
        if has_braces(text):
            with self.document.blaming(key):
                names_used([text])
            self.templates.setdefault(text, key)
        return text

    def check_placeholders(self, sweep: Sweep) -> list[str]:
        """Gives the names that they use."""
        available, used = {*sweep.columns, *OF_CELL, *OF_RUN}, []
        for text, key in self.templates.items():
            for name in names_used([text]):
                if name not in available:
                    remedy = f"{suggest(name, available)} (for the text itself, write {{{{{name}}}}})"
                    raise self.document.error(key, f"{{{name}}} is not an axis; {remedy}")
                if name in OF_RUN and name not in sweep.columns and key[2:] in (("inputs",), ("stdin",)):
                    raise self.document.error(
                        key, f"{{{name}}} cannot name an input, since all runs must read the same"
                    )
                used.append(name)
        return used

    def variables(self, key: Key, layer: dict[str, Any]) -> Iterator[tuple[str, str]]:
        for name, value in (layer.get("env") or {}).items():
            yield name, self.noted((*key, "env", name), as_text(value))

    def unaliased(self, name: str) -> str:
        return self.aliases.get(name.lower(), name)

    def metric(self, default: Metric) -> Metric:
        given = self.given.get("metric", {})
        if given == "time-to-solution":
            return Metric()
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

    def setting[T](self, name: str, convert: Callable[[Any], T], default: T) -> T:
        for key, layer in reversed(self.layers):
            if name in layer:
                with self.document.blaming((*key, name)):
                    return convert(layer[name])
        return default

    def arguments(self, name: str) -> tuple[str, ...]:
        with self.document.blaming((*self.key, name)):
            words = arguments_of(self.given.get(name) or [])
        return tuple(self.noted((*self.key, name), self.unaliased(word)) for word in words)

    def program(self) -> tuple[str, tuple[str, ...]]:
        if "command" in self.given:
            if clash := {"program", "executable"} & self.given.keys():
                raise self.document.error((*self.key, min(clash)), "does not go with command:; keep one")
            return "command", self.arguments("command")
        name = self.given.get("program", self.label)
        if name not in DRIVERS:
            remedy = f"give command: for your own, or program: for a bundled one ({suggest(name, DRIVERS)})"
            raise self.document.error(self.key, f"there is no program {name!r}; {remedy}")
        if "executable" not in self.given:
            return name, ()
        if not DRIVERS[name].has_c_original:
            raise self.document.error((*self.key, "executable"), f"is not for {name}; run other programs by command:")
        return name, (self.noted((*self.key, "executable"), self.given["executable"]),)

    def options(self) -> Options:
        options: Options = {}
        for key, layer in self.layers:
            if "options_file" in layer:
                file = self.options_file((*key, "options_file"), layer["options_file"])
                self.aliases = file.aliases | self.aliases
                for name, value in file.options.items():
                    options[self.unaliased(name)] = value and self.noted((*key, "options_file"), value)
            own: Options = {}
            for given, value in (layer.get("options") or {}).items():
                with self.document.blaming(at := (*key, "options", given)):
                    name = self.unaliased(option_name(given))
                if name in own:
                    raise self.document.error(at, f"duplicate key: {name} is given twice")
                text = option_value(value)
                own[name] = text and self.noted(at, text)
            options |= own
        return options

    def options_file(self, key: Key, name: str) -> OptionsFile:
        if name not in self.files:
            with self.document.blaming(key):
                self.files[name] = read_options_file(name, self.folder)
        return self.files[name]

    def check_conflicts(self, spec: CaseSpec, sweep: Sweep) -> None:
        """An option that two keys set would leave a column in the table that says something untrue."""
        setters = {self.unaliased(option_name(name)): "options" for name in self.given.get("options") or {}}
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


def _texts_in(given: Any) -> Iterator[str]:
    """Keys and values, at any depth."""
    if isinstance(given, dict):
        yield from _texts_in([*given, *given.values()])
    elif isinstance(given, list):
        yield from (text for part in given for text in _texts_in(part))
    elif isinstance(given, str):
        yield given
