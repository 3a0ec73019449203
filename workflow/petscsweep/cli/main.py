"""The entry point: arguments in, exit status out."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from petscsweep.cli.arguments import parse_arguments
from petscsweep.errors import UserError, describe


def main(argv: Sequence[str] | None = None) -> int:
    # Cells and events are many small objects with no cycles, which the collector would scan over and over.
    gc.set_threshold(1_000_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    arguments = parse_arguments(argv)
    module, function = arguments.handler.split(":")
    try:
        status: int = getattr(import_module(f"petscsweep.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"petscsweep: {describe(error)}", file=sys.stderr)
        return 2
    except UnicodeEncodeError as error:
        print(f"petscsweep: this locale cannot spell {error.object!r}; set LC_ALL=C.UTF-8", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    gc.freeze()  # else Python searches all that is left for cycles as it exits
    return status
