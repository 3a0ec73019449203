"""Reading logs, in every layout and as people paste them."""

import gzip
import html
import json
import quopri
import random
import re
import textwrap
from compression import zstd

import pytest
from msgspec.structs import asdict

import petsc_printer as printer
from petscsweep import UserError, read_log
from petscsweep.logs import source
from petscsweep.logs.console import cause_of_death, last_words
from petscsweep.logs.read import read_file
from support import DATA, SHARED_LOGS, needs_shared_logs

CLEAN = (DATA / "h200" / "ex13_cuda_refine4_ranks4.txt").read_text()
TABLE = CLEAN[CLEAN.index("--- Event Stage 0") : CLEAN.index("Object Type")]


@pytest.fixture
def read(tmp_path):
    def reading(content):
        (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(tmp_path / "log").reports

    return reading


def each_line(form, text=CLEAN):
    return "".join(form.format(line) + "\n" for line in text.splitlines())


def wrapped(text, width):
    return "".join(
        textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) + "\n" for line in text.splitlines()
    )


def collapsed(text):
    return re.sub(" +", " ", text)


def test_a_gpu_log(read):
    (report,) = read(CLEAN)
    assert (report.complete, report.version, report.ranks, report.time, report.host) == (True, "3.25.6", 4, 8.902, "vm")
    assert [(stage.name, stage.time) for stage in report.stages] == [("Main Stage", 5.8282), ("Solve only", 3.0735)]
    assert (report.options["-dm_refine"], report.options["-log_view"], len(report.events)) == ("4", None, 104)
    assert report.banners == ("gpu-time",) and "--with-cuda=1" in report.configure_options
    assert (report.output.unknowns, report.output.iterations, report.output.fixed_work) == (250047, (200,) * 3, True)
    expected = {
        "count": 2,
        "time": 2.5992,
        "flop": 3.45e9,
        "flop_ratio": 1.1,
        "stage_pct_time": 84,
        "total_mflops": 5101,
    }
    expected |= {
        "gpu_mflops": 15300,
        "cpu_to_gpu_count": 400,
        "gpu_to_cpu_mb": 19.5,
        "gpu_pct_flop": 100,
        "joules": None,
    }
    assert asdict(report.event("Solve only", "KSPSolve")).items() >= expected.items()


PASTES = {
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "latin-1 around": b"Gr\xf6\xdfe\n" + CLEAN.encode(),
    "quoted": each_line("> > {}"),
    "indented in markdown": "Here:\n```\n" + each_line("    {}") + "```\n",
    "html": "<div>" + html.escape(CLEAN).replace("  ", " &nbsp;").replace("\n", "<br>") + "</div>",
    "quoted html": each_line("&gt; <span style='a'>{}</span><br>"),
    "quoted-printable": quopri.encodestring(CLEAN.encode()),
    "collapsed": collapsed(CLEAN),
    "tabs": re.sub("  +", "\t", CLEAN),
    "double spaced": CLEAN.replace("\n", "\n\n"),
    "wrapped": wrapped(CLEAN, 76),
    "wrapped and quoted": each_line(">> {}", wrapped(collapsed(CLEAN), 70)),
    "one line": " ".join(CLEAN.split()),
    "srun -l": each_line(" 0: {}"),
    "open mpi tags": each_line("[1,0]<stdout>:{}"),
    "time stamps": each_line("2027-01-02T13:31:37.123Z {}"),
    "colour": each_line("\x1b[32m{}\x1b[0m"),
    "output inside": CLEAN.replace("VecTDot", "rank 3 says goodbye 1.5e-03\nVecTDot"),
    "bare table": TABLE,
    "bare table on one line": " ".join(TABLE.split()),
    "bare table, wrapped": wrapped(collapsed(TABLE), 60),
}


@pytest.mark.parametrize("name", PASTES)
def test_a_pasted_log_gives_the_same_numbers(read, name):
    (clean,), (pasted,) = read(CLEAN), read(PASTES[name])
    assert pasted.events == clean.events and not pasted.problems
    assert pasted.complete == ("bare" not in name)
    if pasted.complete:
        assert (pasted.stages, pasted.options, pasted.ranks, pasted.time) == (clean.stages, clean.options, 4, 8.902)


def test_several_reports_in_a_file_keep_their_own_output(read):
    reports = read("".join(printer.solve(time, unknowns=size) for time, size in ((1.5, 10), (2.5, None), (3.5, 30))))
    assert [(r.events[0].time, r.output.unknowns, r.complete) for r in reports] == [
        (1.5, 10, True),
        (2.5, None, True),
        (3.5, 30, True),
    ]


def test_reports_printed_through_one_another_are_parted_by_rank(read):
    lines = zip(
        *(each_line(f"{rank}: {{}}", printer.solve(rank + 1.0)).splitlines(True) for rank in (0, 1)), strict=True
    )
    assert [report.events[0].time for report in read("".join(a + b for a, b in lines))] == [1, 2]


def test_rows_of_two_runs_in_one_mail(read):
    mail = f"Before: {printer.row('MatMult', 4, 2.0)}\nand after\n{printer.row('MatMult', 4, 1.0)}"
    assert [
        [event.time for event in report.events] for report in read(mail.replace("Before:", "It was like this:"))
    ] == [[2], [1]]


def test_reports_are_found_across_block_boundaries(read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 1 << 16)
    noise = "  1 KSP Residual norm 1.0e-03\n"
    reports = read("".join(noise * lines + CLEAN for lines in (0, 1500, 2180, 9000, 1)) + noise * 9000)
    assert [(report.complete, len(report.events), report.output.unknowns) for report in reports] == [
        (True, 104, 250047)
    ] * 5


@pytest.mark.parametrize(
    "unit", ["1", "1 ", "a", " ", "-", "1.0e+00 ", "> ", "<a ", "1: ", "on a ", "Event Stage 1: ", "a;b "]
)
def test_a_huge_line_is_passed_over(read, unit):
    # Anything quadratic in these two million characters would outlast the test's time limit.
    line = unit * (2_000_000 // len(unit)) + "\n"
    for text in (
        line + CLEAN,
        CLEAN.replace("Phase summary", line + "Phase summary"),
        CLEAN.replace("VecTDot", line + "VecTDot", 1),
    ):
        assert len(read(text)[-1].events) == 104


def random_row(draw, packed, memory, gpu, energy):
    """A row's text and what must be read from it."""

    def scientific(decimals):
        return float(f"{draw.random() * 10 ** draw.randint(-9, 12):.{decimals}e}")

    def ratio(most=99999):
        return round(min(draw.choice([0, 1, 1, 10 ** (5 * draw.random())]), most), 1)

    name = draw.choice(
        ["MatMult", "MGSmooth Level 4", "GAMG: createProl", "x,y & z", "A very long event name 12", "2D pass"]
    )
    count = draw.choice([1, draw.randint(1, 999), draw.randint(1000, 999_999)])
    time = None if gpu and not packed and draw.random() < 0.2 else scientific(4)
    ratios, traffic = (ratio(count), ratio(), ratio()), tuple(scientific(1) * draw.choice([1, 1, -1]) for _ in range(3))
    percents = [draw.choice([0, 100, draw.randint(-20, 110)]) for _ in range(10)]
    if not packed and draw.random() < 0.1:
        percents[5:] = [None] * 5
    rate, flop = draw.randint(0, 10 ** draw.randint(1, 9)), scientific(2)
    memory = tuple(draw.randint(-99, 99999) for _ in range(4 * memory))
    gpu = (
        draw.randint(0, 10**7),
        draw.randint(0, 10**6),
        scientific(2),
        draw.randint(0, 99),
        scientific(2),
        draw.randint(0, 100),
    )[: 6 * gpu]
    energy = tuple(scientific(2) for _ in range(2 * energy))
    text = printer.row(name, count, time, flop=flop, ratios=ratios, traffic=traffic, percents=percents, rate=rate,
                       memory=memory, gpu=gpu, energy=energy, packed=packed)  # fmt: skip
    hidden = time is None
    values = [name, count, ratios[0], time, None if hidden else ratios[1], flop, ratios[2], *traffic, *percents]
    values += [None if hidden else rate, *((None if hidden else gpu[0], *gpu[1:]) if gpu else [None] * 6)]
    return text, [*values, *(energy or [None] * 2), *(memory or [None] * 4)]


@pytest.mark.parametrize("packed", [False, True], ids=["spaced", "packed"])
@pytest.mark.parametrize("columns", ["", "memory", "gpu", "memory gpu", "gpu energy", "memory gpu energy"])
def test_random_rows_are_read_back(read, packed, columns):
    draw = random.Random(f"{packed} {columns}")
    shape = {name: name in columns for name in ("memory", "gpu", "energy")}
    texts, expected = zip(*(random_row(draw, packed, **shape) for _ in range(400)), strict=True)
    whole = printer.report({"a, b: <c>": (1.0, texts)}, **shape)
    (report,) = read(whole)
    assert report.complete and [list(asdict(event).values())[1:] for event in report.events] == list(expected)
    # With the columns gone, a count fused to its ratio may be unknown, but it is never wrong.
    for event, values in zip(read(collapsed(whole))[0].events, expected, strict=True):
        assert list(asdict(event).values())[1:] in (values, [values[0], None, None, *values[3:]])


def test_a_report_cut_anywhere_is_incomplete_and_has_no_wrong_number(read):
    (whole,) = read(CLEAN)
    end = CLEAN.index("#End of PETSc Option Table entries") + 33
    for cut in random.Random(1).sample(range(end), 500):
        for report in read(CLEAN[:cut]):
            assert not report.complete and report.events == whole.events[: len(report.events)]
            assert report.time in (None, whole.time) and (report.options or {}).items() <= whole.options.items()


@pytest.mark.parametrize(
    "path", [*sorted((DATA / "formats").iterdir()), DATA / "h200/spmm_cuda_ranks2.txt"], ids=lambda path: path.name
)
def test_damage_anywhere_gives_no_traceback_and_no_wrong_time(read, path):
    content, draw = path.read_bytes(), random.Random(path.name)
    whole = read(content)[0].events
    for _ in range(150):
        at = draw.randrange(len(content))
        junk = draw.choice([b"\0" * 30, b"\xff\xfe", b" stray output\n", b"\n", b"<"])
        for damaged in (
            content[:at],
            content[:at] + junk + content[at:],
            content[:at] + junk + content[at + 40 :],
            gzip.compress(content)[: at // 8],
        ):
            for report in read(damaged):
                times = {event.time for event in report.events if event.name in {known.name for known in whole}}
                assert not report.complete or times <= {event.time for event in whole}


@pytest.mark.parametrize("packer", [gzip, zstd], ids=["gzip", "zstd"])
def test_a_compressed_log_with_a_hole_is_not_complete(read, packer):
    packed = packer.compress(CLEAN.encode())
    assert not any(report.complete for report in read(packed[:20] + b"\xff" * 30 + packed[50:]))


def test_an_unreadable_row_is_reported_with_its_line(work):
    (work.path / "log").write_text(CLEAN.replace("2.5992e+00", "2.59?2e+00"))
    line = CLEAN[: CLEAN.index("2.5992e+00")].count("\n") + 1
    result = work("parse", "log", "--json")
    assert f"log:{line}: cannot read this row: KSPSolve" in result.err and not json.loads(result.out)[0]["complete"]


def test_a_lost_stage_heading_is_noticed(read):
    assert not read(CLEAN.replace("--- Event Stage 1: Solve only\n", "", 1))[0].complete


@pytest.mark.parametrize("name", ["odd_names.csv", "odd_names_detail.txt"])
def test_the_per_rank_formats_agree_with_the_text(name):
    (text,), (other,) = (read_log(DATA / "formats" / file) for file in ("odd_names.txt", name))
    assert other.complete and [stage.name for stage in other.stages] == ["Main Stage", "Solve only", "a, b: <c>"]
    assert [(e.stage, e.name, e.count, e.flop) for e in other.events] == [
        (e.stage, e.name, e.count, e.flop) for e in text.events
    ]
    assert [event.time for event in other.events] == pytest.approx([event.time for event in text.events], rel=1e-4)


def test_xml_agrees_with_the_text():
    (report,) = read_log(DATA / "formats/odd_names.xml")
    assert (report.version, report.ranks) == ("3.25.6", 1)
    assert report.event(None, "x,y & z").time == pytest.approx(7.7434e-4, rel=0.01)
    assert report.event("Solve only", "VecScale").time == pytest.approx(1.2401e-4, rel=0.01)


def test_a_flamegraph_counts_nested_and_recursive_time_once(read):
    (report,) = read("KSPSolve 100\nKSPSolve;PC Apply 200\nKSPSolve;PC Apply;KSPSolve 400\n")
    assert {e.name: (round(e.time * 1e6), e.count) for e in report.events} == {
        "KSPSolve": (700, None),
        "PC Apply": (600, None),
    }


def test_the_python_format_is_never_executed(read, tmp_path):
    read((DATA / "formats/odd_names_detail.txt").read_text() + f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    assert not (tmp_path / "ran").exists()


def test_frames():
    events = read_log(DATA / "h200/spmm_cuda_ranks1_untimed.txt").events
    assert events.time.isna().all() and events.query("stage == 'Timed'")["count"].tolist() == [20]
    with pytest.raises(UserError, match=r"petsc-error: .*Unknown vector type: kokkos"):
        read_log(DATA / "h200/fail_unknown_type.txt")


def test_parse_names_the_files_it_cannot_read_and_goes_on(work):
    (work.path / "empty").touch()
    result = work("parse", "empty", "absent", DATA / "h200/spmm_cuda_ranks2.txt", status=1)
    assert "empty: no -log_view report: it is empty" in result.err and "absent: No such file" in result.err
    assert "MatMatMultNum" in result.out
    work("parse", "empty", status=2)


def test_the_log_summary_of_2010(read):
    text = printer.report(
        {"Main Stage": (2.0, [printer.row("MatMult", 40, 1.5, flop=3e6, packed=True)])}, ranks=4, version="3.1.0"
    )
    old = text.replace("4 processes, by user on", "4 processors, by user").replace("PETSc Release", "Petsc Release")
    (found,) = read(old.replace("-log_view", "-log_summary").replace("     Flop   ", "     Flops  "))
    assert (found.version, found.ranks, found.date, found.complete) == ("3.1.0", 4, "Sat Jan 2 13:31:37 2027", True)
    assert (found.event("Main Stage", "MatMult").count, found.event("Main Stage", "MatMult").time) == (40, 1.5)


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ("slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2027-01-02T10:00:00 DUE TO TIME LIMIT ***", "timeout"),
        ("TERM_RUNLIMIT: job killed after reaching LSF run time limit.", "timeout"),
        ("slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0.", "out-of-memory"),
        ("[0]PETSC ERROR: Caught signal number 15 Terminate", "cancelled"),
        (
            "[0]PETSC ERROR: Caught signal number 15 Terminate\n[1]PETSC ERROR: Caught signal number 11 SEGV",
            "petsc-error",
        ),
        (
            "slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2027-01-02T10:00:00 ***\n[1]PETSC ERROR: --------- Error Message ---\n[1]PETSC ERROR: Null argument",
            "petsc-error",
        ),
        (
            "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-02T10:00:00 ***\n[1]PETSC ERROR: MPI error",
            "cancelled",
        ),
        (
            "[0]PETSC ERROR: Caught signal number 15 Term\n[8]PETSC ERROR: --- Error Message ---\n[8]PETSC ERROR: Signal received!",
            "cancelled",
        ),
        (
            "[0]PETSC ERROR: Caught signal number 15 Term\n[1]PETSC ERROR: Caught signal number 13 Broken Pipe",
            "cancelled",
        ),
        ("=>> PBS: job killed: walltime 7 exceeded limit 5", "timeout"),
        ("3.012s: job.exception fHk4tas type=timeout severity=0 resource allocation expired", "timeout"),
        ((DATA / "h200/fail_unknown_type.txt").read_text(), "petsc-error"),
    ],
    ids=lambda text: text[:14],
)
def test_the_cause_of_death_in_a_file_with_no_report(tmp_path, said, reason):
    (tmp_path / "run.log").write_text(f"Solving\n{said}\n")
    log = read_file(tmp_path / "run.log")
    assert not log.reports and log.failure.reason == reason


@needs_shared_logs
def test_the_public_logs_agree_with_their_model_labelled_values():
    for name, expected in json.loads((SHARED_LOGS / "public/expected.json").read_text()).items():
        for report, values in zip(read_log(SHARED_LOGS / "public" / name), expected, strict=True):
            assert [report.version, report.ranks, report.time, len(report.events)] == [
                values[key] for key in ("version", "ranks", "time", "event_rows")
            ]
            assert report.complete, name
            for event in values["events"]:
                assert asdict(report.event(event["stage"], event["name"])).items() >= event.items(), name


@needs_shared_logs
def test_every_shared_log_is_read():
    for path in SHARED_LOGS.glob("*/*"):
        if path.name not in ("SOURCES.tsv", "expected.json") and not path.name.startswith("fail_"):
            assert any(report.events or report.stages for report in read_log(path)), path
    counts = {path.stem: len(read_log(path)[0].events) for path in (SHARED_LOGS / "threads").iterdir()}
    assert counts == {
        "crusher_1rank_one_line": 11,
        "crusher_8ranks_quoted": 15,
        "crusher_wrapped_rows": 4,
        "lassen_spmm_arabic": 14,
        "lassen_spmm_nlpkkt200": 19,
    }
    load = read_log(SHARED_LOGS / "threads/lassen_spmm_arabic.html")[0].event("Main Stage", "MatLoad")
    assert (load.message_length, load.pct_messages, load.pct_length) == (-8.8e7, 9, -10)
    spanning = read_log(SHARED_LOGS / "public/gadopt_3164_1536.dat.gz")[0].event("Main Stage", "firedrake")
    assert (spanning.pct_time, spanning.stage_pct_time, spanning.total_mflops) == (100, None, 1668098)


@needs_shared_logs
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("fail_lsf_wrapper.txt", "timeout"),
        ("fail_memory.txt", "out-of-memory"),
        ("fail_modern_petsc_error.log", "petsc-error"),
        ("fail_petsc_error_manyranks.txt", "timeout"),
        ("fail_sge_petsc_error.err", "petsc-error"),
        ("fail_slurm_a.err", "timeout"),
        ("fail_slurm_b.err", "timeout"),
    ],
)
def test_a_file_with_no_report_says_what_it_holds(name, reason):
    log = read_file(SHARED_LOGS / "public" / name)
    assert not log.reports and log.failure.reason == reason


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("srun: error: n2: task 1: Killed\nsrun: Terminating StepId=3.1\nsrun: error: n1: task 0: Killed\n", "srun: error: n2: task 1: Killed"),
        ("=   BAD TERMINATION OF ONE\n=   PID 7 RUNNING AT n3\n=   EXIT CODE: 6\n=====\n", "BAD TERMINATION on n3, with exit code 6"),
        ("[mpiexec@n1] main (mpiexec.c:261): process manager error waiting for completion\n", ""),
        ("ValueError: no mesh\nsrun: error: n1: task 1: Exited with exit code 1\n", "ValueError: no mesh"),
    ],
)  # fmt: skip
def test_the_last_words_are_those_of_the_rank_that_failed(text, words):
    assert last_words(text) == words


def test_another_ranks_prefix_is_no_part_of_petscs_message():
    text = f"[1]PETSC ERROR: [0]PETSC ERROR: {'-' * 72}\n[1]PETSC ERROR: Caught signal number 11 SEGV\n"
    assert cause_of_death(text).detail == "Caught signal number 11 SEGV"
