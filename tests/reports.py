"""Reading report.html without a browser, and results to make one from."""

import base64
import html
import json
import re
import shutil
import zlib

from support import DATA


class Page:
    def __init__(self, path):
        self.source = path.read_text()
        self.data, self.specs = (
            json.loads(re.search(f'id="{name}">(.*?)</script>', self.source)[1]) for name in ("data", "specs")
        )
        self.text = words_in(self.source.partition("<main>")[2].partition("</main>")[0])

    def section(self, name):
        return words_in(re.search(f'id="{name}"[^>]*>(.*?)</section>', self.source, re.DOTALL)[1])

    def points(self, plot):
        return self.specs[plot]["data"]["values"]

    def evidence(self):
        batches = (json.loads(zlib.decompress(base64.b64decode(batch))) for batch in self.data["batches"])
        return {cell: own for batch in batches for cell, own in batch.items()}


def words_in(markup):
    return " ".join(
        html.unescape(re.sub(r"</?(?:a|b|code)\b[^>]*>|(<[^>]+>)", lambda tag: " " * bool(tag[1]), markup)).split()
    )


def h200(work):
    """A real GPU study."""
    shutil.unpack_archive(DATA / "results-format-1.tar.gz", work.path / "results", filter="data")
    return work.path / "results/h200"
