from collections.abc import Iterator

from petscsweep.measure.focus import Focus
from petscsweep.model.findings import Finding, warning


def debug_build(focus: Focus) -> Iterator[Finding]:
    if "debug" in focus.report.banners:
        message = "PETSc was built for debugging, which is two or three times slower."
        yield warning("debug-build", f"{message} Configure it with --with-debugging=0.", 0.5)
