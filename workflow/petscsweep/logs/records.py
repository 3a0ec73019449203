"""What a log holds. A field that the log does not tell is None."""

from msgspec import Struct

from petscsweep.model.states import Failure

Fact = int | float | str | bool | None


class Event(Struct, frozen=True, gc=False):
    """One row of the event table. docs/logs.md says what each field is summed or maximised over."""

    stage: str | None
    name: str
    count: int | None = None
    count_ratio: float | None = None
    time: float | None = None
    time_ratio: float | None = None
    flop: float | None = None
    flop_ratio: float | None = None
    messages: float | None = None
    message_length: float | None = None
    reductions: float | None = None
    pct_time: float | None = None
    pct_flop: float | None = None
    pct_messages: float | None = None
    pct_length: float | None = None
    pct_reductions: float | None = None
    stage_pct_time: float | None = None
    stage_pct_flop: float | None = None
    stage_pct_messages: float | None = None
    stage_pct_length: float | None = None
    stage_pct_reductions: float | None = None
    total_mflops: float | None = None
    gpu_mflops: float | None = None
    cpu_to_gpu_count: float | None = None
    cpu_to_gpu_mb: float | None = None
    gpu_to_cpu_count: float | None = None
    gpu_to_cpu_mb: float | None = None
    gpu_pct_flop: float | None = None
    joules: float | None = None
    mflop_per_joule: float | None = None
    malloc_mb: float | None = None
    emalloc_mb: float | None = None
    mmalloc_mb: float | None = None
    rmi_mb: float | None = None


class Stage(Struct, frozen=True):
    name: str
    time: float | None = None
    flop: float | None = None
    messages: float | None = None
    reductions: float | None = None


class Problem(Struct, frozen=True):
    line: int
    message: str
    text: str = ""


class Ending(Struct, frozen=True):
    """How many solves of one solver said that they ended for one reason."""

    solver: str  # ksp, snes, ts, tao or eps
    prefix: str
    reason: str
    count: int

    @property
    def failed(self) -> bool:
        return "DIVERGED" in self.reason


class Output(Struct, frozen=True):
    """What the program printed before a report."""

    unknowns: int | None = None
    facts: dict[str, Fact] = {}
    iterations: tuple[int, ...] = ()  # of its last linear solves
    endings: tuple[Ending, ...] = ()  # without those of smoothers and other inner solvers
    fixed_work: bool = False  # a solve stopped at -ksp_max_it
    blown_up: str | None = None  # its last error or norm, if that is not finite
    diverged: str | None = None  # any other divergence that the text mentions


class Report(Struct, frozen=True, kw_only=True):
    file: str = ""
    format: str = "text"
    complete: bool = False
    version: str | None = None
    revision: str | None = None
    ranks: int | None = None
    threads: int | None = None
    time: float | None = None
    flop: float | None = None
    program: str | None = None
    arch: str | None = None
    host: str | None = None
    date: str | None = None
    configure_options: str | None = None
    compiler: str | None = None  # the C compiler's command, with its flags
    device: str | None = None  # CUDA or HIP, where the header names its architecture
    scalar_bytes: int | None = None
    int_bytes: int | None = None
    is_complex: bool | None = None
    banners: tuple[str, ...] = ()
    options: dict[str, str | None] | None = None
    options_garbled: bool = False  # other text lies among them
    unused_options: dict[str, str | None] = {}  # option -> where it was set
    output: Output = Output()
    problems: list[Problem] = []
    stages: list[Stage] = []
    events: list[Event] = []
    outermost: list[Event] | None = None  # solves and set-up that lie inside no other, where the format shows nesting

    @property
    def has_gpu_times(self) -> bool:
        return "gpu-time" in self.banners or "-log_view_gpu_time" in (self.options or {})

    @property
    def release(self) -> tuple[int, int] | None:
        major, _, rest = (self.version or "").partition(".")
        return (int(major), int(rest.partition(".")[0])) if rest else None

    def event(self, stage: str | None, name: str) -> Event | None:
        return next((event for event in self.events if event.name == name and event.stage == stage), None)

    def stage(self, name: str | None) -> Stage | None:
        return next((stage for stage in self.stages if stage.name == name), None)


class Log(Struct, frozen=True):
    reports: list[Report]
    failure: Failure | None  # the cause of death that the output shows, if any
    last_line: str = ""
    diverged: str | None = None

    def contents(self) -> str:
        """What a file with no report holds instead."""
        if self.failure:
            return f"it shows {self.failure.reason}: {self.failure.detail}"
        if not self.last_line:
            return "it is empty"
        return f"the run lacked -log_view or did not reach PetscFinalize; it last says {self.last_line!r}"
