"""python recorder.py RESULTS WORKDIR: writes down what each run of a job was made of.

The job script starts it once, and asks it before and after each run. A question is a count and that many words,
each ending in a NUL. The answer is a line. Needs only the standard library of Python 3.6 or later.
"""

import hashlib
import json
import os
import sys
import time
import traceback
from typing import Iterator, List, Optional, Set

from contents import Hashes, Outputs
from run_folder import stock
from run_record import CHANGED, Run


class Recorder:
    def __init__(self, results: str, workdir: str) -> None:
        self.results, self.outputs = results, Outputs(results, workdir)
        self.changed: Set[str] = set()  # during the last run
        self.hashes = Hashes(os.path.join(results, ".derived", "hashes"))
        self.run: Optional[Run] = None
        self.started = 0.0

    def before(self, stem: str, about: str, code: str, *line: str) -> List[str]:
        """The hash of the command's own file, an option for the launcher and its place, then options for PETSc."""
        self.run = None
        self.run = Run(self.hashes, self.outputs, stem, json.loads(about), code, list(line))
        if self.run.about.get("own_folder"):
            stock(self.run)
        label, place = self.run.label_option() or "-", str(self.run.label_place())
        answer = [self.run.binary or "-", label, place, *self.run.watch_options()]
        self.started = time.monotonic()
        return answer

    def after(self, asked_ranks: str) -> List[str]:
        """Whether more repeats are worth launching, the record's name, milliseconds, bytes and the program's signs."""
        assert self.run
        amounts = round((time.monotonic() - self.started) * 1000), os.path.getsize(self.run.stem + ".out")
        has_report, ranks = self.run.read_output()
        files = self.run.used_files(self.changed)
        self.changed = {name for name, (_, digest) in files.items() if digest == CHANGED}
        content = json.dumps(self.run.record(files), sort_keys=True, indent=1).encode()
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
        signs = [*world, "unwatched"] if self.run.has_unwatched_solver() else world
        signs += ["here"] if self.run.about.get("here") else []
        return ["no-report" if not has_report else "alone" if alone else "good", name, *map(str, amounts), *signs]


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
        if question == "stop":
            return
        try:
            answer = recorder.before(*words) if question == "before" else recorder.after(*words)
        except Exception:
            traceback.print_exc()  # the run is worth more than its record, and the table says that it has none
            answer = ["-"]
        os.write(1, " ".join(answer).encode() + b"\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
