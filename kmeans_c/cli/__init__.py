"""The ``kmeans-c`` command: its entry point, where errors become messages and exit codes.

arguments   the options
commands    fit, predict and distances, from top to bottom
sources     files as frames of untouched cells; ``layout`` finds the table in a text file
cells       which cells are numbers
columns     one pass that finds what each column holds
points      which columns and rows are clustered
clustering  scaling, fitting and numbering the clusters
summary     what ``fit`` prints
writing     output files
messages    standard error
"""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from kmeans_c.cli.arguments import parse
from kmeans_c.cli.messages import tell

_EXTRA_OF = {"polars": "cli", "tqdm": "cli", "matplotlib": "plot"}
_SIGPIPE = 13  # the signal module lacks it on Windows


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command on `argv` (by default the process's arguments) and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parse(argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            from kmeans_c.cli import commands

            getattr(commands, options.command)(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + _SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except ImportError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _EXTRA_OF:
            raise
        return _fail(f"{package} is missing; run: pip install 'kmeans_c[{_EXTRA_OF[package]}]'")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("out of memory; choose fewer --columns, or use a .npy file, which is streamed")
    except ValueError as error:
        return _fail(str(error))
    return 0


def _fail(message: str) -> int:
    tell(f"error: {message}")
    return 1
