"""The progress bar of a fit: one step for each starting centre, and one for each epoch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Step = Callable[[str], None]


@contextmanager
def bar() -> Iterator[Step]:
    """Yields a function that counts one step of the named stage."""
    try:
        from tqdm.auto import tqdm
    except ImportError:
        raise ImportError("progress=True needs tqdm, which the 'progress' extra installs") from None
    with tqdm(unit=" steps") as shown:
        stage = ""

        def step(name: str) -> None:
            nonlocal stage
            if name != stage:
                stage = name
                shown.reset()
                shown.set_description(name)
            shown.update()

        yield step
