"""Vega, which draws the plots in the browser."""

from contextlib import suppress
from hashlib import blake2b

import vl_convert

from petscsweep.files import read_text, write_file
from petscsweep.paths import cache_folder


def plotting_library() -> str:
    """Bundling it takes two seconds, so the result is cached."""
    path = cache_folder() / f"vega-{vl_convert.get_vega_version()}-{vl_convert.get_vegalite_versions()[-1]}.js"
    checksum, _, library = read_text(path).partition("\n")
    if checksum != _checksum(library):
        bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
        library = bundle.replace("</script", r"<\/script").replace("<!--", r"\x3C!--")
        with suppress(OSError):
            write_file(path, f"{_checksum(library)}\n{library}")
    return library


def _checksum(text: str) -> str:
    return f"// {blake2b(text.encode(), digest_size=16).hexdigest()}"
