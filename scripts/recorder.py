"""python recorder.py RESULTS WORKDIR: writes down what each run of a job was made of.

The job script starts it once, and asks it before and after each run. A question is a count and that many words,
each ending in a NUL. The answer is a line. Needs only the standard library of Python 3.6 or later.
"""

import hashlib
import json
import mmap
import os
import re
import shutil
import struct
import sys
import traceback
from functools import lru_cache
from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

import solver_watch
from contents import Hashes, is_system_file, matches_of, portable
from ingredients import FILE, HERE, LIBRARY, MODULE, PROGRAM, Survey, is_compiled, linked_to, loader_settings, output_of
from revisions import REVISIONS

CHANGED = "changed during the run"
LONGEST_REPORT = 1 << 28
LONGEST_FOOTER = 1 << 20

_RUN = re.compile(rb"\n([^\n]*?) on a \S* ?named \S* with (\d+) process")
_RANK_LABEL = re.compile(rb"\[[\d,]+\](?:<std\w+>:)? ?|^ *\d+: ", re.MULTILINE)
_PETSC_PLACE = re.compile(rb"Using PETSc directory: ([^\n]*)\n[^\n]*Using PETSc arch: ?([^\n]*)")
_OPTION_VALUE = re.compile(rb"^-\S+ (\S[^\n#]*?)(?: # \(source: [a-z ]+\))?$", re.MULTILINE)
_SPLITS = re.compile(rb"(?i)mpi_comm_(split|create(_group)?)(?!_?[a-z])|\.(Split|Create_group)\(|init\([^)]*comm\s*=")


class Run:
    def __init__(self, hashes: Hashes, workdir: str, stem: str, about: Dict[str, Any], code: str, line: List[str]):
        self.hashes, self.workdir, self.stem, self.about = hashes, workdir, stem, about
        self.launcher = line[about["launcher"] : about["program"]]
        self.survey = Survey(hashes, line[: about["launcher"]], line[about["program"] :])
        self.survey.read_words(about["sourced"])
        self.code = code if os.path.isfile(code) else self.survey.on_path(code) or code
        self.binary = hashes.of(self.code)
        name = os.path.splitext(os.path.basename(code))[0]
        self.driver = name if os.path.dirname(code) == HERE else None
        self.survey.add_what_programs_load()
        self.inputs = matches_of(about["inputs"], workdir)
        # Read first, so that a rebuild during the run does not pass for what ran. The rest may be the run's output.
        early = [*self.survey.of_kind(PROGRAM, LIBRARY, MODULE), *self.inputs]
        self.before = {path: hashes.of(path) for path in early}

    def own_code(self) -> List[Tuple[str, Optional[str]]]:
        """What the user wrote, as against what it is built on."""
        return [
            (path, self.before[path])
            for path, kind in self.survey.kinds.items()
            if path in self.before
            and "-packages/" not in path
            and not re.match(r"python[\d.]*$", os.path.basename(path))
            if kind != LIBRARY or (not os.path.isabs(portable(path, self.workdir)) and "petsc" not in path.lower())
        ]

    def watch_options(self) -> List[str]:
        """For the solvers that have a prefix. The launch line has those for the ones that do not."""
        if self.driver:
            return []
        given = " ".join(self.survey.texts)
        scans = [scan(*file) for file in self.own_code()]
        named = solver_watch.prefixes_in(os.fsencode(given))
        guessed = {prefix for prefixes, _, _ in scans for prefix in prefixes} - named
        prefixes = [*sorted(named), *sorted(guessed, key=lambda name: (not name.islower(), name))]
        solvers = ["ksp", "snes", *sorted({solver for _, solvers, _ in scans for solver in solvers})]
        return solver_watch.watch_options(["", *prefixes[: solver_watch.MOST_PREFIXES]], solvers, given)

    def label_option(self) -> Optional[str]:
        """The parts of a split PETSC_COMM_WORLD print their reports at once, and only labels can part them."""
        if not (self.launcher and self.may_split()):
            return None
        option = label_option_of(self.launcher[0])
        return None if option in self.launcher else option

    def may_split(self) -> bool:
        return any(scan(*file)[2] for file in self.own_code())

    def read_output(self) -> Tuple[bool, List[int]]:
        """Adds the files that the reports name. Gives whether there is a report, and the ranks of each."""
        ranks, has_report = [], False
        for report in reports_in(self.stem + ".out"):
            has_report = has_report or b"PETSc Option Table" in report
            start = report.find(b"#PETSc Option Table")
            header, footer = (_RANK_LABEL.sub(b"", part) for part in (report[:10_000], report[start:][:LONGEST_FOOTER]))
            run, place = _RUN.search(header), _PETSC_PLACE.search(footer)
            if run:
                ranks.append(int(run.group(2)))
                self.survey.add_program(os.fsdecode(run.group(1)).strip() or ".")
            options = footer.partition(b"#End of")[0]
            self.survey.read_words([os.fsdecode(value) for value in _OPTION_VALUE.findall(options)])
            self.survey.add_what_programs_load()
            if place:
                self.add_petsc(*(os.fsdecode(part).strip() for part in place.groups()))
        return has_report, ranks

    def add_petsc(self, folder: str, arch: str) -> None:
        """Python loads PETSc as it runs, so only the report says which."""
        path = os.path.join(folder, arch, "lib", "libpetsc.so")
        loaded = any(os.path.basename(library).startswith("libpetsc.") for library in self.survey.kinds)
        if not loaded and os.path.isfile(path) and not is_system_file(path):
            linked = linked_to(path, self.hashes.of(path), loader_settings(self.survey.env))
            self.survey.add_libraries([path, *linked])

    def record(self) -> Dict[str, Any]:
        started = os.stat(self.stem + ".info").st_mtime_ns  # by the file system's own clock
        files: Dict[str, Tuple[str, Optional[str]]] = {}
        for path, kind in dict(dict.fromkeys(self.inputs, FILE), **self.survey.kinds).items():
            if os.path.dirname(os.path.abspath(path)) == HERE or not os.path.exists(path):
                continue
            status = os.stat(path)
            if path in self.before:
                digest = self.before[path]
            elif min(status.st_mtime_ns, status.st_ctime_ns) < started:
                digest = self.hashes.of(path)
            else:
                digest = None if kind == FILE else CHANGED
            name = portable(path, self.workdir)
            if digest and (name not in files or kind == PROGRAM):
                files[name] = kind, digest
        return {
            "workdir": os.path.realpath(self.workdir),
            "host": os.uname().nodename if self.about["local"] else None,
            "driver": self.driver and (self.driver, REVISIONS[self.driver]),
            "command": None if self.driver or is_system_file(self.code) else self.binary,
            "settings": self.about["settings"],
            "inputs": {pattern: matches_of([pattern], self.workdir) for pattern in self.about["inputs"]},
            "files": files,
        }

    def world(self) -> List[str]:
        """Evidence that a report of too few ranks comes from a split PETSC_COMM_WORLD, and not from a wrong MPI."""
        launcher = shutil.which(self.launcher[0]) if self.launcher else None
        homes = {home_of(path) for path in self.survey.of_kind(LIBRARY) if re.search(r"/libmpi(ch)?\.so", path)}
        facts = ["splits"] if self.may_split() else []
        return [*facts, "launcher-fits"] if launcher and home_of(launcher) in homes else facts


@lru_cache(maxsize=None)
def label_option_of(launcher: str) -> Optional[str]:
    if os.path.basename(launcher) == "srun":
        return "--label"
    version = output_of([launcher, "--version"], {}) if "mpi" in os.path.basename(launcher) else ""
    return "-prepend-rank" if "HYDRA" in version else "--tag-output" if re.search("Open ?(MPI|RTE)", version) else None


def home_of(path: str) -> str:
    return os.path.dirname(os.path.dirname(os.path.realpath(path)))


@lru_cache(maxsize=4096)
def scan(path: str, version: Optional[str]) -> Tuple[Set[str], Set[str], bool]:
    """The prefixes in a program, its solvers beyond KSP and SNES, and whether it splits a communicator."""
    try:
        constants = solver_watch.constants_of(path)
        with open(path, "rb") as stream:
            code = stream.read(1 << 20)  # a compiled program lists the functions that it calls near its start
    except (OSError, struct.error, IndexError):
        return set(), set(), False
    if is_compiled(path) and not re.search(b"(?i)petsc", code):
        return set(), set(), False
    signs = {"tao": rb"(?i)tao_?solve|\bTAO\(", "eps": rb"(?i)eps_?solve|slepc"}
    solvers = {solver for solver, sign in signs.items() if re.search(sign, code)}
    return solver_watch.prefixes_in(constants), solvers, bool(_SPLITS.search(code))


def reports_in(path: str) -> Iterator[bytes]:
    if not os.path.getsize(path):
        return
    with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        start = text.find(b"PETSc Performance Summary")
        while start >= 0:
            following = text.find(b"PETSc Performance Summary", start + 1)
            yield text[start : min(following if following >= 0 else len(text), start + LONGEST_REPORT)]
            start = following


class Recorder:
    def __init__(self, results: str, workdir: str) -> None:
        self.results, self.workdir = results, workdir
        self.hashes = Hashes(os.path.join(results, ".derived", "hashes"))
        self.run: Optional[Run] = None

    def before(self, stem: str, about: str, code: str, *line: str) -> List[str]:
        """The hash of the command's own file, an option for the launcher and its place, then options for PETSc."""
        self.run = None
        self.run = Run(self.hashes, self.workdir, stem, json.loads(about), code, list(line))
        label, place = self.run.label_option() or "-", str(self.run.about["launcher"] + 1)
        return [self.run.binary or "-", label, place, *self.run.watch_options()]

    def after(self, asked_ranks: str) -> List[str]:
        """Whether the cell's other repeats are worth launching, the record's name, and what is known of its world."""
        assert self.run
        has_report, ranks = self.run.read_output()
        content = json.dumps(self.run.record(), sort_keys=True, indent=1).encode()
        name = hashlib.sha256(content).hexdigest()[:16]
        path = os.path.join(self.results, "ingredients", f"{name}.json")
        if not os.path.exists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            draft = f"{path}.{os.urandom(4).hex()}.part"
            with open(draft, "wb") as stream:
                stream.write(content)
            os.replace(draft, path)
        world = self.run.world() if set(ranks) - {int(asked_ranks)} else []
        alone = int(asked_ranks) > 1 and set(ranks) == {1} and "launcher-fits" not in world
        return ["no-report" if not has_report else "alone" if alone else "good", name, *world]


def questions() -> Iterator[List[str]]:
    words: List[bytes] = []
    rest = b""
    for block in iter(lambda: os.read(0, 1 << 16), b""):
        *whole, rest = (rest + block).split(b"\0")
        words += whole
        while words and len(words) > int(words[0]):
            end = int(words[0]) + 1
            yield [os.fsdecode(word) for word in words[1:end]]
            del words[:end]


def main(results: str, workdir: str) -> None:
    recorder = Recorder(results, workdir)
    for question, *words in questions():
        try:
            answer = recorder.before(*words) if question == "before" else recorder.after(*words)
        except Exception:
            traceback.print_exc()  # the run is worth more than its record, and the table says that it has none
            answer = ["-"]
        os.write(1, " ".join(answer).encode() + b"\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
