"""One run's ingredients, gathered before and after it. Needs only the standard library of Python 3.6 or later."""

import json
import mmap
import os
import re
from contextlib import suppress
from functools import lru_cache
from glob import escape, glob
from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

import solver_watch
from contents import Hashes, Outputs, is_system_file, matches_of, portable
from ingredients import FILE, HERE, LIBRARY, MENTIONED, Survey, is_python, linked_to, loader_settings, output_of
from placement import read_ranks
from program_scan import Scan, scan
from revisions import REVISIONS
from software import software_in

CHANGED = "changed during the run"
DATA = (FILE, MENTIONED)
LABEL_OPTIONS = {"srun": "--label", "flux": "--label-io", "mpich": "-prepend-rank", "openmpi": "--tag-output"}
MPI_LIBRARIES = {"mpich": r"/libmpi(ch)?\.so\.12\b", "openmpi": r"/libmpi\.so\.40\b"}
LONGEST_HEADER = 10_000
LONGEST_FOOTER = 1 << 20

_OUTPUT_OPTION = r"(?:-o|-[\w-]*(?:out|view|monitor|save|write|dump)[\w-]*|>|\btee(?: -a)?)[ =]?\S*"
_OUTPUT_NAME = re.compile(r"(?i)(?<![a-z])(out(put)?s?|sol(ution|n)?s?|results?|log|vt[krsu])(?![a-z])[^/]*$")
_BEFORE_FAILED_FORMAT = re.compile(r"/libpetsc\w*\.so\.3\.0?(\d|1[0-3])(?!\d)")  # 3.13 and older
_BANNER = b"PETSc Performance Summary"
_RUN = re.compile(rb"\n([^\n]*?) on a \S* ?named \S* with (\d+) process")
_RANK_LABEL = re.compile(rb"\[[\d,]+\](?:<std\w+>:)? ?|^ *\d+: ", re.MULTILINE)
_PETSC_PLACE = re.compile(rb"Using PETSc directory: ([^\n]*)\n[^\n]*Using PETSc arch: ?([^\n]*)")
_OPTION_VALUE = re.compile(rb"^-\S+ (\S[^\n#]*?)(?: # \(source: [a-z ]+\))?$", re.MULTILINE)


class Run:
    """`about` is what execute/script.py wrote of the cell, and `line` is its launch line."""

    def __init__(self, hashes: Hashes, outputs: Outputs, stem: str, about: Dict[str, Any], code: str, line: List[str]):
        self.hashes, self.outputs, self.workdir, self.stem, self.about = hashes, outputs, outputs.workdir, stem, about
        self.results = os.path.dirname(outputs.file)
        self.mentioned: Set[str] = set()
        self.launcher = line[about["launcher"] : about["program"]]
        self.survey = Survey(hashes, line[: about["launcher"]], line[about["program"] :])
        self.survey.read_words(about["sourced"])
        self.code = code if os.path.isfile(code) else self.survey.on_path(code) or code
        self.binary = hashes.of(self.code)
        self.driver = os.path.splitext(os.path.basename(code))[0] if os.path.dirname(code) == HERE else None
        self.survey.add_what_programs_load()
        self.scans = self.scan_own_code()
        self.existing = self.files()
        # Read first, so that a change during the run does not pass for what ran. The rest may be the run's output.
        declared = {portable(path, self.workdir) for path in about["inputs"]}
        self.before = {
            name: hashes.of(path)
            for name, (path, kind) in self.existing.items()
            if kind not in DATA or name in declared
        }

    def scan_own_code(self) -> List[Scan]:
        """What the user wrote, as against what it is built on. The files that it names join the survey."""
        code = {path: kind for path, kind in self.survey.kinds.items() if kind != FILE or is_python(path)}
        own = [path for path, kind in code.items() if self.is_own(path, kind)]
        scans = [scan(path, self.hashes.of(path)) for path in own]
        named = set(self.survey.kinds)
        for name in sorted({name for found in scans for name in found.paths}):
            self.survey.add_name(name)
        self.mentioned |= self.survey.of_kind(FILE) - named
        return scans

    def is_own(self, path: str, kind: str) -> bool:
        if kind == LIBRARY:
            return not os.path.isabs(portable(path, self.workdir)) and "petsc" not in path.lower()
        is_ours = os.path.dirname(os.path.abspath(path)) == HERE
        return not (is_ours or "-packages/" in path or re.match(r"python[\d.]*$", os.path.basename(path)))

    def files(self) -> Dict[str, Tuple[str, str]]:
        """By the name that is recorded: the path and the kind."""
        inputs = matches_of(self.about["inputs"], self.workdir, self.results)
        files = {name: (os.path.join(self.workdir, name), FILE) for name in inputs}
        here = os.getcwd()  # a setup line may have left the study's folder
        for path, kind in self.survey.kinds.items():
            name = portable(os.path.join(here, path), self.workdir)
            if not path.startswith((HERE + "/", self.stem + "/")) and (name not in files or kind != FILE):
                files[name] = path, MENTIONED if kind == FILE and path in self.mentioned else kind
        return files

    def watch_options(self) -> List[str]:
        """The bundled drivers check their own solves."""
        if self.driver:
            return []
        given = " ".join(self.survey.texts)
        named = solver_watch.prefixes_in(os.fsencode(given))
        guessed = {prefix for found in self.scans for prefix in found.prefixes} - named
        prefixes = [*sorted(named), *sorted(guessed, key=lambda name: (not name.islower(), name))]
        solvers = ["ksp", "snes", *sorted({solver for found in self.scans for solver in found.solvers})]
        plain = solver_watch.watch_options([""], dict.fromkeys([*solvers, "tao"]), given)
        words = plain + solver_watch.watch_options(prefixes[: solver_watch.MOST_PREFIXES], solvers, given)
        is_old = any(_BEFORE_FAILED_FORMAT.search(library) for library in self.survey.linked)
        return [word for word in words if not (is_old and word == "::failed")]

    def has_unwatched_solver(self) -> bool:
        """The program gives a solver a prefix, and nothing shows which."""
        known = solver_watch.prefixes_in(os.fsencode(" ".join(self.survey.texts)))
        return any(found.sets_prefix for found in self.scans) and not (known or any(f.prefixes for f in self.scans))

    def label_option(self) -> Optional[str]:
        """The parts of a split PETSC_COMM_WORLD print their reports at once, and only labels can part them."""
        option = LABEL_OPTIONS.get(mpi_of(self.launcher[0])) if self.world() else None
        return None if option in self.launcher else option

    def label_place(self) -> int:
        """After the launcher's name, which for Flux is two words."""
        return int(self.about["launcher"]) + (2 if self.launcher[1:2] == ["run"] else 1)

    def world(self) -> List[str]:
        """Evidence that a report of too few ranks comes from a split PETSC_COMM_WORLD, and not from a wrong MPI."""
        if not (self.launcher and any(found.splits for found in self.scans)):
            return []
        library = MPI_LIBRARIES.get(mpi_of(self.launcher[0]))
        fits = library and re.search(library, " ".join(self.survey.linked))
        return ["splits", "launcher-fits"] if fits else ["splits"]

    def read_output(self) -> Tuple[bool, List[int]]:
        """Adds the files that the reports name. Gives whether there is a whole report, and the ranks of each."""
        ranks, has_report = [], False
        for header, footer in reports_in(self.stem + ".out"):
            has_report = has_report or bool(footer)
            run, place = _RUN.search(header), _PETSC_PLACE.search(footer)
            if run:
                ranks.append(int(run.group(2)))
                self.survey.add_program(os.fsdecode(run.group(1)).strip() or ".")
            options = footer.partition(b"#End of")[0]
            self.survey.read_words([os.fsdecode(value) for value in _OPTION_VALUE.findall(options)])
            self.survey.add_what_programs_load()
            if place:
                self.add_petsc(*(os.fsdecode(part).strip() for part in place.groups()))
        self.scans = self.scan_own_code()
        self.survey.look_again()
        return has_report, ranks

    def add_petsc(self, folder: str, arch: str) -> None:
        """Python loads PETSc as it runs, so only the report says which."""
        path = os.path.join(folder, arch, "lib", "libpetsc.so")
        loaded = any(os.path.basename(library).startswith("libpetsc.") for library in self.survey.linked)
        if not loaded and os.path.isfile(path):
            linked = linked_to(path, self.hashes.of(path), loader_settings(self.survey.env))
            self.survey.add_libraries([path, *linked])

    def used_files(self, changed_lately: Set[str]) -> Dict[str, Tuple[str, str]]:
        """The kind and hash of each file that the run used. `changed_lately` are those that did in the run before."""
        started = os.stat(self.stem + ".info").st_mtime_ns  # by the file system's own clock
        case, used = self.about["case"], {}
        self.outputs.read()
        for name, (path, kind) in self.files().items():
            if name in self.before:
                digest = self.before[name]
            elif not changed_since(path, started):
                is_output = kind in DATA and self.outputs.is_as_written(case if kind == FILE else None, name)
                digest = None if is_output else self.hashes.of(path)
            elif kind in DATA and (name in changed_lately or self.has_written(name, kind)):
                digest = None
                self.outputs.add(case, name)
            else:
                digest = CHANGED
            if digest:
                used[name] = kind, digest
        return used

    def has_written(self, name: str, kind: str) -> bool:
        """A file that changed during the run may instead be an input that the user edited."""
        if name not in self.existing or self.outputs.was_written(self.about["case"], name):
            return True
        if self.follows_output_option(name) or is_named_like_output(name):
            return True
        # Fixed names are mostly those of outputs, unless the repeat before left this one as it was.
        before = self.hashes_in_last_repeat().get(name)
        return before == CHANGED or (before is None and kind == MENTIONED)

    def follows_output_option(self, name: str) -> bool:
        return bool(re.search(_OUTPUT_OPTION + re.escape(os.path.basename(name)), " ".join(self.survey.texts)))

    def hashes_in_last_repeat(self) -> Dict[str, str]:
        infos = sorted(glob(escape(os.path.dirname(self.stem)) + "/*.info"), key=os.path.getmtime)
        with suppress(OSError, ValueError, IndexError), open(infos[-2], errors="replace") as info:
            name = re.findall(r"\ningredients (\w+)", info.read())[0]
            with open(os.path.join(self.results, "ingredients", f"{name}.json")) as record:
                return {path: digest for path, (_, digest) in json.load(record)["files"].items()}
        return {}

    def processor(self) -> Optional[str]:
        """The ranks' own, since after salloc the script itself may be on a login node."""
        with open(self.stem + ".info", errors="replace") as stream:
            (placement,) = re.findall(r"^placement (.*)", stream.read(), re.MULTILINE)
        return processor_in(os.path.join(self.results, placement))

    def record(self, files: Dict[str, Tuple[str, str]]) -> Dict[str, Any]:
        matches = {pattern: matches_of([pattern], self.workdir, self.results) for pattern in self.about["inputs"]}
        return {
            "workdir": os.path.realpath(self.workdir),
            "host": os.uname().nodename if self.about["local"] else None,
            "processor": self.processor(),
            "driver": self.driver and (self.driver, REVISIONS.get(self.driver, 1)),
            "command": None if self.driver or is_system_file(self.code) else self.binary,
            "settings": self.about["settings"],
            "inputs": {pattern: [name for name in names if name in files] for pattern, names in matches.items()},
            "files": files,
            **software_in(self.survey.linked),
        }


def is_named_like_output(name: str) -> bool:
    return bool(_OUTPUT_NAME.search(name))


@lru_cache(maxsize=None)
def processor_in(placement_file: str) -> Optional[str]:
    with open(placement_file, errors="replace") as stream:
        ranks = read_ranks(stream.read())
    return ranks[0].get("processor") if ranks else None


def changed_since(path: str, nanoseconds: int) -> bool:
    try:
        status = os.stat(path)
    except OSError:
        return False
    return min(status.st_mtime_ns, status.st_ctime_ns) >= nanoseconds


@lru_cache(maxsize=None)
def mpi_of(launcher: str) -> str:
    if os.path.basename(launcher) in LABEL_OPTIONS:
        return os.path.basename(launcher)
    version = output_of([launcher, "--version"], {}) if "mpi" in os.path.basename(launcher) else ""
    return "mpich" if "HYDRA" in version else "openmpi" if re.search("Open ?(MPI|RTE)", version) else ""


def reports_in(path: str) -> Iterator[Tuple[bytes, bytes]]:
    """The start of each, and all from its options on."""
    if not os.path.getsize(path):
        return
    with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        start = text.find(_BANNER)
        while start >= 0:
            options = text.find(b"PETSc Option Table", start)
            footer = text[options : options + LONGEST_FOOTER].partition(_BANNER)[0] if options >= 0 else b""
            yield _RANK_LABEL.sub(b"", text[start : start + LONGEST_HEADER]), _RANK_LABEL.sub(b"", footer)
            start = text.find(_BANNER, start + 1)
