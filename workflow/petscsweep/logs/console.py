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
    r"^[\w.]{0,60}(?:Error|Exception): .*"
    r"|^.{0,200}(?:error while loading|No such file|not found|Segmentation fault|\(signal \d+\)).*",
    re.MULTILINE,
)
_PETSC_ERROR = re.compile(r"PETSC ERROR: +(?:\[\d+\]PETSC ERROR: +)*([^\n]{0,400})")
_PETSC_ERROR_END = re.compile(
    r"WARNING!|See |Try option|If you do not care|P(?:etsc|ETSc) (?:Release|Development)|#1 |---------"
)

# The first that fits wins: a killed run also prints PETSc's complaint about the signal.
_DEATHS = [
    (
        Reason.TIMEOUT,
        (
            "DUE TO TIME LIMIT", "TERM_RUNLIMIT", "TERM_CPULIMIT", "exceeded limit walltime", "job killed: walltime",
            "type=timeout",
        ),
    ),
    (Reason.NODE_FAILURE, ("DUE TO NODE FAILURE", "Node failure on", "TERM_HOST", "TERM_ZOMBIE", "type=node-failure")),
    (Reason.PREEMPTED, ("DUE TO PREEMPTION", "TERM_PREEMPT")),
    (
        Reason.OUT_OF_MEMORY,
        (
            "oom-kill", "oom_kill", "Out Of Memory", "TERM_MEMLIMIT", "ERROR: Out of memory", "MemoryError",
            "ErrorMemoryAllocation", "ErrorOutOfMemory", "std::bad_alloc", "] Out of memory",
            "exceeded memory limit", "job killed: mem", "job killed: vmem",
        ),
    ),
    (Reason.WRONG_RANK_COUNT, ("petscsweep: wrong rank count",)),
    (Reason.WRONG_RESULT, ("petscsweep: wrong result",)),
    (Reason.REFUSED, ("petscsweep: refused",)),
    (Reason.CANCELLED, ("TERM_OWNER", "TERM_ADMIN", "TERM_FORCE", "type=cancel")),
]  # fmt: skip
_JOB_CANCELLED = re.compile(r"\*\*\* JOB \S+ (?:ON \S+ )?CANCELLED AT")
# A launcher ends the other ranks in this way when one crashes, so these are the cause only where nothing else is.
_TOLD_TO_END = ("CANCELLED AT", "Caught signal number 15 ")
_PETSC_LINE = re.compile(r"^.*(?:PETSC ERROR|MPI_Abort).*\n?", re.MULTILINE)
_RANK_CRASHED = re.compile(
    r"tasks? [\d,-]+: (?:Exited with exit code (?!0|15\b|59\b|143)|Segm|Abort|Bus error|Floating|Illegal)"
)
_RANK_KILLED = re.compile(r"tasks? [\d,-]+: Killed")
_BAD_TERMINATION = re.compile(r"BAD TERMINATION.*\n(?:.*RUNNING AT (\S+)\n)?.*EXIT CODE: (\d+)")
_LAUNCHER_LINE = re.compile(
    r"^(?:srun: |slurmstepd|flux-job: |[\d.]+s: (?:flux-shell|job\.)|\[\S+\] error: \*\*\*).*\n?", re.MULTILINE
)
_HYDRAS_UNWINDING = re.compile(
    r"^\[(?:mpiexec|proxy)\S*\] .*(?:error waiting for|returned error|!closed|terminated badly).*\n?", re.MULTILINE
)
_SIGNAL = re.compile(r"PETSC ERROR: Caught signal number (?!1[35] )")
_ERROR_HEADING = re.compile(r"PETSC ERROR: -+ Error Message -+\n(?!.*MPI error)")
_OWN_LABEL = re.compile(r"^petscsweep: ([a-z ]+: )?")  # the reason says the same
_PRECEDENCE = {reason: rank for rank, reason in enumerate([*dict(_DEATHS), Reason.PETSC_ERROR])}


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
    ending = _HYDRAS_UNWINDING.sub("", text[-20_000:])
    if (own := _LAUNCHER_LINE.sub("", _PETSC_LINE.sub("", ending))).strip():
        ending = own
    elif crash := _RANK_CRASHED.search(ending) or _RANK_KILLED.search(ending):
        ending = _line_at(ending, crash.start())
    errors: list[str] = _ERROR_LINE.findall(ending)
    if not errors and (bad := _BAD_TERMINATION.search(ending)):
        return f"BAD TERMINATION{f' on {bad[1]}' if bad[1] else ''}, with exit code {bad[2]}"
    return (errors[-1] if errors else ending.rstrip().rpartition("\n")[2]).strip()[:200]


def is_aftermath(failure: Failure) -> bool:
    """Its ranks were told to end, and the text does not say by whom."""
    is_sign = failure.reason is Reason.CANCELLED and any(sign in failure.detail for sign in _TOLD_TO_END)
    return is_sign and not _JOB_CANCELLED.search(f"*** {failure.detail}")


def graver(first: Failure | None, second: Failure | None) -> Failure | None:
    failures = filter(None, (first, second))
    return min(failures, key=lambda f: (is_aftermath(f), _PRECEDENCE.get(f.reason, -1)), default=None)


def cause_of_death(text: str) -> Failure | None:
    for reason, signs in _DEATHS:
        for sign in signs:
            if (at := text.find(sign)) >= 0:
                return _failure_at(reason, text, at)
    told = [at for sign in _TOLD_TO_END if (at := text.find(sign)) >= 0]
    if told and (cancelled := _JOB_CANCELLED.search(text)):
        return _failure_at(Reason.CANCELLED, text, cancelled.start())
    if (at := _own_error(text) if told else text.find("PETSC ERROR: ")) >= 0:
        return _failure_at(Reason.PETSC_ERROR, text, at)
    return _failure_at(Reason.CANCELLED, text, told[0]) if told and not _RANK_CRASHED.search(text) else None


def _own_error(text: str) -> int:
    """Where the first error starts that is not a rank's complaint about being told to end."""
    # Old versions follow that complaint with an error message of the usual form.
    found = _SIGNAL.search(text) or (None if "Signal received" in text else _ERROR_HEADING.search(text))
    return found.start() if found else -1


def _line_at(text: str, at: int) -> str:
    start = max(text.rfind("\n", 0, at) + 1, at - 200)
    return text[start : at + 400].partition("\n")[0].strip(" *")


def _failure_at(reason: Reason, text: str, at: int) -> Failure:
    line = _line_at(text, at)
    detail = _petsc_message(text, at) if "PETSC ERROR" in line else _OWN_LABEL.sub("", line)
    return Failure(reason, detail or line)


def _petsc_message(text: str, at: int) -> str:
    lines: list[str] = []
    for line in _PETSC_ERROR.findall(text, max(at - 14, 0), at + 4000):
        if _PETSC_ERROR_END.match(line):
            if lines:
                break
        elif line not in lines and not (lines and _TOLD_TO_END[1] in line):
            lines.append(line.partition(" Check for miss-spelling")[0].strip())
    return " ".join(lines[:3])
