"""report.html in a real browser: from a claim to its evidence, the filter, saving and printing."""

import base64
import os
import shutil
import struct
import subprocess
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from petsc_printer import row, solve
from reports import h200
from support import Workspace, require, wait_until

pytestmark = pytest.mark.xdist_group("browser")
NASTY = "<img src=x onerror=alert(1)>\"'<!--<script>"


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium") and shutil.which("chromedriver"), "chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless",
        "disable-gpu",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-quic",
        "disable-sync",
    ):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.set_window_size(1366, 768)
        yield driver


@pytest.fixture(scope="module")
def gpu_report(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("gpu"))
    folder = h200(work)
    work("report", "h200")
    return folder / "report.html"


@pytest.fixture
def page(browser, gpu_report):
    show(browser, gpu_report)
    yield browser
    assert browser.get_log("browser") == []


def show(browser, file, address=""):
    browser.get("about:blank")
    browser.get(file.as_uri() + address)
    wait_until(lambda: browser.find_elements(By.CSS_SELECTOR, "body[data-drawn]"), 60)


def find(parent, selector):
    return parent.find_element(By.CSS_SELECTOR, selector)


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def opened(browser, title):
    heading = "return document.querySelector('dialog[open] h2')?.textContent"
    wait_until(lambda: browser.execute_script(heading) == title, 20)
    return find(browser, "dialog")


def records(browser, parent, heading):
    """The first table of a section of the dialog."""
    table = parent.find_element(By.XPATH, f".//section[h3='{heading}']//table")
    heads, *rows = browser.execute_script(
        "return [...arguments[0].rows].map(r => [...r.cells].map(c => c.textContent))", table
    )
    return [dict(zip(heads, own, strict=True)) for own in rows]


def filtered(browser, text):
    box = find(browser, "#filter input")
    box.send_keys(Keys.CONTROL, "a")
    box.send_keys(text)
    return browser.find_elements(By.CSS_SELECTOR, "#cells tbody tr:not([hidden])")


def test_the_first_screen_has_every_case_and_a_plot(page):
    overview = find(page, "table.overview")
    assert [link.text for link in overview.find_elements(By.TAG_NAME, "a")] == ["ex13", "kernels", "spmm", "arkimex"]
    height = page.execute_script("return innerHeight")
    assert all(part.rect["y"] + part.rect["height"] < height for part in (overview, find(page, "#case-1 svg")))
    targets = [link.get_attribute("hash") for link in page.find_elements(By.CSS_SELECTOR, "nav a")]
    assert len(targets) > 15 and all(find(page, target) for target in targets)


def test_a_finding_leads_to_its_events_runs_placement_log_and_command(page, gpu_report):
    page.find_element(By.XPATH, "//li[span='gpu-copies']//a").click()
    cell = opened(page, "spmm: ranks_per_gpu=2, method=petsc, backend=cuda")
    (folder,) = gpu_report.parent.glob("cells/spmm-gpus1-cuda-poisson_100-petsc-rpg2-*")
    log = (folder / "attempt1-kernels.out").read_text()
    columns = next(
        line for line in log.partition("Event Stage 2: Timed")[2].splitlines() if line.startswith("MatMatMultNum")
    ).split()
    product = next(own for own in records(page, cell, "Events by stage") if own["Event"] == "MatMatMultNum")
    assert (product["Calls"], product["Time (s)"]) == (columns[1], f"{float(columns[3]):.4g}")
    assert (product["Copies to the host"], product["To the host (MB)"]) == (columns[-3], f"{float(columns[-2]):,.0f}")
    assert sorted(own["Time (s)"] for own in records(page, cell, "Its runs")) == ["0.7431", "0.8525", "0.9829"]
    assert "rank 1: vm, cores 1, GPU 0000:00:06.0" in cell.text
    assert "cd /opt/petscsweep/benchmarks || exit" in cell.text and "mpiexec -n 2 " in cell.text
    assert find(cell, "pre.log").get_attribute("textContent") == log
    assert (
        cell.find_element(By.LINK_TEXT, "attempt1-run2").get_attribute("href")
        == (folder / "attempt1-run2.out").as_uri()
    )

    cell.find_element(By.XPATH, ".//th[.='Event']/button").click()
    names = [own["Event"] for own in records(page, cell, "Events by stage")]
    assert len(names) > 3 and names == sorted(names, key=str.lower)
    copy = cell.find_element(By.XPATH, ".//button[.='Copy']")
    copy.click()
    wait_until(lambda: copy.text != "Copy", 10)
    assert page.execute_script("return String(getSelection())").startswith("(\ncd /opt/petscsweep/benchmarks")
    page.back()
    wait_until(lambda: not cell.is_displayed(), 10)


@pytest.mark.parametrize("key", [Keys.SPACE, Keys.ENTER], ids=["space", "enter"])
def test_a_row_is_found_and_opened_by_keyboard(page, key):
    press(page, Keys.TAB, "case=ex13 refine=5", Keys.ENTER, key)
    cell = opened(page, "ex13: refine=5, ranks_per_gpu=1, backend=cuda")
    assert "0.282 s of KSPSolve in stage 'Solve only', the median of 3 runs" in cell.text
    press(page, Keys.ESCAPE)
    wait_until(lambda: "#" not in page.current_url, 10)
    press(page, key)  # the row has the focus again
    opened(page, "ex13: refine=5, ranks_per_gpu=1, backend=cuda")


@pytest.mark.parametrize(
    ("plot", "mark", "title"),
    [
        ("kernels-time-1", ".mark-symbol.role-mark path:last-child", "kernels: refine=7"),
        ("ex13-ranking-1", ".mark-rect.role-mark path:last-child", "ex13: refine=4, ranks_per_gpu=4, backend=cuda"),
        ("spmm-ranks-per-gpu-1", ".mark-text.role-mark text", "spmm: ranks_per_gpu=1, method=petsc, backend=cpu"),
    ],
)
def test_a_point_or_a_bar_leads_to_its_cell(page, plot, mark, title):
    find(page, f"#plots figure[data-plot={plot}] {mark}").click()
    opened(page, title)


def test_two_cells_show_the_events_that_part_them(page, gpu_report):
    for line in filtered(page, "case=spmm method=resident ranks_per_gpu!=2"):
        find(line, "input").click()
    pair = opened(page, "Two cells compared")
    assert "B takes 4.72 times as long as A" in pair.text
    assert records(page, pair, "Which parts make the difference")[0]["Part"] == "halo exchange"
    events = records(page, pair, "Which events make the difference")
    assert events[0]["Event"].startswith("VecScatter") and (events[0]["Calls in A"], events[0]["Calls in B"]) == (
        "0",
        "20",
    )

    show(page, gpu_report, "#" + page.current_url.partition("#")[2])  # as a colleague who was sent the address
    find(opened(page, "Two cells compared"), "td a").click()
    cell = opened(page, "spmm: ranks_per_gpu=1, method=resident, backend=cuda")
    Select(find(cell, "select")).select_by_visible_text("ranks_per_gpu=1, method=petsc, backend=cpu")
    cell.find_element(By.XPATH, ".//button[.='Compare']").click()
    assert "B takes 0.00566 times as long as A" in opened(page, "Two cells compared").text


def test_a_claim_leads_to_the_cells_that_bear_it_out(page):
    assert "is 7.33 times as fast as the next" in find(page, "#case-1").text
    find(page, "#case-1").find_element(By.LINK_TEXT, "Compare with the next").click()
    assert "B takes 7.33 times as long as A" in opened(page, "Two cells compared").text


def test_the_filter_takes_the_pages_words_and_counts(page):
    expected = {
        "backend=cuda": 22, "refine=4": 4, "case=ex13 backend=cuda, refine=3": 3, "refine=6 refine=7": 2, "Refine = 4": 4,
        "refine>=5": 4, "backend!=cuda": 10, "gpu-copies": 2, "finding=gpu-copies": 2, "refine4": 4, "resid": 3, "7": 1,
        "spmm: ranks_per_gpu=2, method=petsc, backend=cuda": 1, "d1ee53987831": 1, "fastest=yes case=spmm": 1,
        "refine=6,7": 2, "-refine 4": 4, "refine=7 or case=spmm": 10, "fastest case=spmm": 1,
        "282": 0, "0.282": 0, "53987": 0, "d1ee": 0, "refine=40": 0,
    }  # fmt: skip
    for text, count in expected.items():
        assert (text, len(filtered(page, text)), find(page, "output").text) == (text, count, f"{count} of 32 cells")
    filtered(page, "refin=4")
    assert find(page, "output").text == "0 of 32 cells; none has refin"
    assert len(filtered(page, Keys.BACKSPACE)) == 32


def test_plots_are_saved_by_keyboard_under_their_own_names(page, tmp_path):
    page.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.execute_script("arguments[0].focus()", page.find_elements(By.CSS_SELECTOR, "#case-1 a.evidence")[-1])
    press(page, Keys.TAB, Keys.ENTER)
    wait_until((tmp_path / "gpu-ex13-ranking-1.svg").exists, 20)
    press(page, Keys.TAB, Keys.SPACE)
    wait_until((tmp_path / "gpu-ex13-ranking-1.png").exists, 20)
    find(page, "figure[data-plot=kernels-latency-1] button").send_keys(Keys.ENTER)
    wait_until((tmp_path / "gpu-kernels-latency-1.svg").exists, 20)
    assert "80% at " in "".join(ElementTree.parse(tmp_path / "gpu-kernels-latency-1.svg").getroot().itertext())
    signature, width = struct.unpack(">4s12xI", (tmp_path / "gpu-ex13-ranking-1.png").read_bytes()[:20])
    assert signature == b"\x89PNG" and width >= 2390


def test_a4_keeps_every_column_and_a_phone_needs_no_sideways_scrolling(page, tmp_path):
    require(shutil.which("pdftotext"), "pdftotext (poppler-utils)")
    printed = page.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})
    (tmp_path / "a4.pdf").write_bytes(base64.b64decode(printed["data"]))
    cells = subprocess.check_output(["pdftotext", "-raw", tmp_path / "a4.pdf", "-"], text=True).partition("Every cell")[
        2
    ]
    assert cells.count("Findings") >= 4 and cells.replace("-\n", "-").count("gpu-sharing") == 10
    page.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride", {"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": True}
    )
    width = page.execute_script("return document.documentElement.scrollWidth")
    page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width == 390


def sweep(work, sizes, tags, status=0, extra=()):
    def log(gpus, refine, share):
        n = 8**refine / gpus / share
        axpy = row("VecAXPY", 100, 100 * (1e-5 + n / 5e10), flop=200 * n, gpu=(1000, 0, 0, 0, 0, 100))
        time, timers = share * (1e-2 + n / 1e8), ["-log_view_gpu_time"]
        return solve(time, ranks=gpus * share, unknowns=8**refine, events=[axpy], gpu=True, options=timers)

    logs = {f"{g}_{r}_{k}_{tag}": log(g, r, k) for g in sizes for r in (4, 5, 6, 7, 8) for k in (1, 2) for tag in tags}
    work.imported(logs | dict(extra), "{gpus}_{refine}_{ranks_per_gpu}_{tag}", "--site", "frontier", status=status)
    work("report", "old")
    return work.path / "results/old"


def test_plots_draw_offline_and_text_stays_text(work, browser):
    folder = sweep(work, [1, 2], [NASTY], status=1, extra={f"4_8_1_{NASTY}": f"[0]PETSC ERROR: </script>{NASTY}\n"})
    show(browser, folder / "report.html")
    kinds = [
        section.get_attribute("id")
        for section in browser.find_elements(By.CSS_SELECTOR, "#plots section:has(svg .role-mark path)")
    ]
    assert kinds == [
        "time",
        "speedup",
        "efficiency",
        "ranking",
        "ranks-per-gpu",
        "events",
        "time-by-event",
        "work-time",
        "latency",
        "bandwidth",
    ]
    text = find(browser, "body").text
    assert f"</script>{NASTY}" in text and "10 µs of latency" in text and "the hardware's peak, 1,600 GB/s" in text
    find(browser, "#findings a").click()
    assert (
        f"[0]PETSC ERROR: </script>{NASTY}"
        in find(opened(browser, "old: gpus=4, refine=8, ranks_per_gpu=1"), "pre.log").text
    )
    press(browser, Keys.ESCAPE)
    assert not browser.find_elements(By.TAG_NAME, "img") and browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0

    table = find(browser, "table.cells")
    heads = table.find_elements(By.TAG_NAME, "th")
    column = [head.get_attribute("textContent") for head in heads].index("Time (s)")
    find(heads[column], "button").send_keys(Keys.SPACE)
    cells = table.find_elements(By.CSS_SELECTOR, f"td:nth-child({column + 1})")
    times = [float(cell.get_attribute("data-value")) for cell in cells[:-1]]
    assert times == sorted(times) and cells[-1].get_attribute("textContent") == "-"

    figures = sorted((folder / "figures").iterdir())
    assert {path.suffix for path in figures} == {".svg", ".pdf"} and figures[0].read_bytes().startswith(b"%PDF")
    assert "Parallel efficiency" in "".join(
        ElementTree.parse(folder / "figures/old-efficiency-1.svg").getroot().itertext()
    )


def test_a_thousand_cells_stay_small_and_legible(work, browser):
    folder = sweep(work, [1, 2, 4, 8, 16], [f"t{n}" for n in range(20)])
    assert (folder / "report.html").stat().st_size < 10_000_000
    show(browser, folder / "report.html")
    legends = browser.execute_script(
        "return [...document.querySelectorAll('figure svg')].map(svg => svg.querySelectorAll('.role-legend-label').length)"
    )
    assert 10 <= len(legends) <= 25 and max(legends) <= 8
    assert len(browser.find_elements(By.CSS_SELECTOR, "table.cells tbody tr")) == 1000
    press(browser, Keys.TAB, "tag=t9 gpus=16 refine=8 ranks_per_gpu=2", Keys.ENTER, Keys.ENTER)
    cell = opened(browser, "old: gpus=16, refine=8, ranks_per_gpu=2, tag=t9")
    assert [own["Event"] for own in records(browser, cell, "Events by stage")] == ["KSPSolve", "VecAXPY"]
    assert browser.get_log("browser") == []
