"""Write a file whole or not at all: a failed write leaves what was there before."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` when the block ends without an error."""
    if os.path.exists(path) and not os.path.isfile(path):
        # Renaming over a pipe or a device such as /dev/null would destroy it.
        with open(path, "wb") as file:
            yield file
        return

    target = Path(path).resolve()  # a symbolic link stays a link
    draft = target.with_name(f".kmeans-c-{os.urandom(8).hex()}.part")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)  # the caller has never heard of the draft
        raise
    finally:
        draft.unlink(missing_ok=True)
