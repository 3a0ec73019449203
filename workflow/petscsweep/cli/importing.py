"""import."""

from argparse import Namespace
from pathlib import Path

from petscsweep.cli.arguments import metric_of
from petscsweep.cli.logs import complain, log_files
from petscsweep.measure.reader import Reader
from petscsweep.model.cells import Machine, Manifest, Metric, check_name
from petscsweep.model.states import Status
from petscsweep.report.outputs import EVENTS, SCALING, Outputs
from petscsweep.report.overview import overview
from petscsweep.store.folder import Folder
from petscsweep.store.importer import Importer
from petscsweep.store.pattern import Pattern
lazy from petscsweep.study.document import Document
lazy from petscsweep.study.site_file import load_site


def import_logs(arguments: Namespace) -> int:
    check_name(arguments.name)
    folder, machine = Folder.named(arguments.name), _machine(arguments.site)
    folder.check_holds(
        folder.earlier_manifest(), Manifest(name=arguments.name, machine=machine, scheduler=None, cases={}, cells=[])
    )
    if folder.path.exists():
        folder.lock()
    importer = Importer(folder, Pattern(arguments.pattern), arguments.scaling, arguments.ignore_option)
    importer.read(log_files(arguments.files))
    for file in importer.unmatched:
        complain(f"not imported, because it does not match the pattern: {file}")
    folder.lock()
    manifest = importer.store(metric_of(arguments) or Metric(), machine)
    if parting := [axis for axis in importer.new_axes if axis not in importer.pattern.names]:
        complain(
            f"{', '.join(parting)} differ(s) between logs of one series, and so parts it. "
            "If an option does not matter, give --ignore-option NAME; if the problem grows, --scaling weak"
        )
    outputs = Outputs.read(Reader(folder, manifest))
    outputs.update(SCALING, EVENTS)
    print(overview(outputs.analysis, folder))
    print(f"`petscsweep report {arguments.name}` draws the plots.")
    return 0 if all(row.status is Status.DONE for row in outputs.analysis.rows) else 1


def _machine(site: str | None) -> Machine:
    if site is None:
        return Machine("imported")
    return load_site(Document(Path("--site"), None, {}), site).machine
