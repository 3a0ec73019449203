"""What a run prints besides its report: sizes, iteration counts, and how it died."""

import re
from collections import deque

import msgspec

from petscsweep.logs.records import Ending, Fact, Output
from petscsweep.model.states import Failure, Reason
from petscsweep.paths import script_module

KEPT_SOLVES = 10_000
TAIL = 2000  # characters before a report, in which a program sums up its result

_UNKNOWNS = re.compile(r"Number equations N = (\d{1,18})\s")
_FACTS = re.compile(r"petscsweep: (\{[^\n]{0,4000}\})")
_SOLVE = re.compile(
    r"(Linear|Nonlinear|TAO) (?:([\w.-]{1,200}) )?(eigen)?solve (?:did not converge|converged) (?:\(.{1,30}\) )?"
    r"due to (\w+)(?:;? iterations? (\d{1,9}))?"
)
_SOLVERS = {"Linear": "ksp", "Nonlinear": "snes", "TAO": "tao"}
# A time stepper has no line of its own. Programs print its reason in their own words.
_TS_GAVE_UP = re.compile(r"DIVERGED_(?:NONLINEAR_SOLVE|STEP_REJECTED)")
_OTHER_DIVERGENCE = re.compile(r"(?<!converge )due to (DIVERGED_\w+)")
_RESULT = re.compile(r"(?:error|norm)[^\n=:]{0,40}[=:] *-?(?:\d|(nan|inf)\b)", re.IGNORECASE)
_ERROR_LINE = re.compile(
    r"^[\w.]{0,60}(?:Error|Exception): .*|^.{0,200}(?:error while loading|No such file|not found|Segmentation fault).*",
    re.MULTILINE,
)
_PETSC_ERROR = re.compile(r"PETSC ERROR: +([^\n]{0,400})")
_PETSC_ERROR_END = re.compile(
    r"WARNING!|See |Try option|If you do not care|P(?:etsc|ETSc) (?:Release|Development)|#1 |---------"
)

# The first that fits wins: a killed run also prints PETSc's complaint about the signal.
_DEATHS = [
    (Reason.TIMEOUT, ("DUE TO TIME LIMIT", "TERM_RUNLIMIT", "TERM_CPULIMIT", "exceeded limit walltime")),
    (Reason.NODE_FAILURE, ("DUE TO NODE FAILURE", "Node failure on", "TERM_HOST", "TERM_ZOMBIE")),
    (Reason.PREEMPTED, ("DUE TO PREEMPTION", "TERM_PREEMPT")),
    (
        Reason.OUT_OF_MEMORY,
        (
            "oom-kill", "oom_kill", "Out Of Memory", "TERM_MEMLIMIT", "ERROR: Out of memory", "MemoryError",
            "ErrorMemoryAllocation", "ErrorOutOfMemory", "std::bad_alloc", "] Out of memory",
        ),
    ),
    (Reason.WRONG_RANK_COUNT, ("petscsweep: wrong rank count",)),
    (Reason.WRONG_RESULT, ("petscsweep: wrong result",)),
    (Reason.REFUSED, ("petscsweep: refused",)),
    (Reason.CANCELLED, ("CANCELLED AT", "TERM_OWNER", "TERM_ADMIN", "TERM_FORCE", "Caught signal number 15 ")),
    (Reason.PETSC_ERROR, ("PETSC ERROR: ",)),
]  # fmt: skip
_OWN_LABEL = re.compile(r"^petscsweep: ([a-z ]+: )?")  # the reason says the same
_PRECEDENCE = {reason: rank for rank, (reason, _) in enumerate(_DEATHS)}


class Console:
    """Fed a file's text piece by piece."""

    def __init__(self) -> None:
        self.failure: Failure | None = None
        self._reset()

    def _reset(self) -> None:
        self.tail = ""
        self.unknowns: int | None = None
        self.facts: dict[str, Fact] = {}
        self.iterations: deque[str] = deque(maxlen=KEPT_SOLVES)
        self.endings: dict[tuple[str, str, str], int] = {}
        self.other_divergences: dict[str, None] = {}

    def feed(self, text: str) -> None:
        self.tail = self.tail[-TAIL:] + text[-TAIL:]
        for unknowns in _UNKNOWNS.findall(text):
            self.unknowns = int(unknowns)
        for facts in _FACTS.findall(text):
            try:
                self.facts |= msgspec.json.decode(facts, type=dict[str, Fact])
            except msgspec.DecodeError:
                continue
        if "due to " in text:
            self._read_solves(text)
        if "DIVERGED_" in text:
            self.other_divergences |= dict.fromkeys(f"TS_{reason}" for reason in _TS_GAVE_UP.findall(text))
            self.other_divergences |= dict.fromkeys(_OTHER_DIVERGENCE.findall(text))

    def _read_solves(self, text: str) -> None:
        for kind, prefix, eigen, reason, iterations in _SOLVE.findall(text):
            if prefix and script_module("solver_watch").is_inner(prefix):
                continue
            solver = "eps" if eigen else _SOLVERS[kind]
            self.endings[solver, prefix, reason] = self.endings.get((solver, prefix, reason), 0) + 1
            if solver == "ksp" and iterations:
                self.iterations.append(iterations)

    def _blown_up(self) -> str | None:
        if "nan" not in (words := self.tail.lower()) and "inf" not in words:
            return None
        last = next((line for line in reversed(self.tail.split("\n")) if _RESULT.search(line)), "")
        return next((result[0] for result in _RESULT.finditer(last) if result[1]), None)

    def look_for_death(self, text: str) -> None:
        self.failure = graver(self.failure, cause_of_death(text))

    def take_output(self) -> Output:
        """What was printed since the last report."""
        endings = [Ending(*key, count) for key, count in self.endings.items()]
        endings += [Ending("ts" if reason[:2] == "TS" else "ksp", "", reason, 1) for reason in self.other_divergences]
        failures = [ending for ending in endings if ending.failed]
        at_limit = [ending for ending in failures if (ending.solver, ending.reason) == ("ksp", "DIVERGED_ITS")]
        others = sorted((ending for ending in failures if ending not in at_limit), key=lambda e: e.solver != "ts")
        stated = self.facts.get("unknowns")
        unknowns = stated if type(stated) is int and 0 < stated < 2**63 else self.unknowns
        output = Output(
            unknowns,
            self.facts,
            tuple(map(int, self.iterations)),
            tuple(endings),
            fixed_work=bool(at_limit) or self.facts.get("fixed_work") is True,
            blown_up=self._blown_up(),
            diverged=others[0].reason if others else None,
        )
        self._reset()
        return output


def last_words(text: str) -> str:
    """The last line that names an error, else the very last. MPI's account of the abort follows the real cause."""
    ending = text[-20_000:]
    errors: list[str] = _ERROR_LINE.findall(ending)
    return (errors[-1] if errors else ending.rstrip().rpartition("\n")[2]).strip()[:200]


def graver(first: Failure | None, second: Failure | None) -> Failure | None:
    return min(filter(None, (first, second)), key=lambda f: _PRECEDENCE.get(f.reason, -1), default=None)


def cause_of_death(text: str) -> Failure | None:
    for reason, signs in _DEATHS:
        for sign in signs:
            if (at := text.find(sign)) >= 0:
                start = max(text.rfind("\n", 0, at) + 1, at - 200)
                line = text[start : at + 400].partition("\n")[0].strip(" *")
                detail = _petsc_message(text, at) if "PETSC ERROR" in line else _OWN_LABEL.sub("", line)
                return Failure(reason, detail or line)
    return None


def _petsc_message(text: str, at: int) -> str:
    lines: list[str] = []
    for line in _PETSC_ERROR.findall(text, max(at - 14, 0), at + 4000):
        if _PETSC_ERROR_END.match(line):
            if lines:
                break
        elif line not in lines:
            lines.append(line.partition(" Check for miss-spelling")[0].strip())
    return " ".join(lines[:3])
