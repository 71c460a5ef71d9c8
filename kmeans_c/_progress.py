"""The progress bar of a fit: one step for each starting centre, and one for each epoch."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kmeans_c._fit import Settings

Step = Callable[[str], None]


@contextmanager
def bar(progress: object, settings: Settings, local: bool) -> Iterator[Step]:
    """Yields a function that counts one step of the named stage. Each stage has a bar of its own.

    Only k-means++, on `local` rows, has a length that is known beforehand.
    """
    if progress != 1 and not isinstance(progress, Mapping):
        raise TypeError(f"progress must be True, False or tqdm's arguments, not {progress!r}")
    try:
        from tqdm.auto import tqdm
    except ImportError:
        message = "progress=True needs tqdm, which the 'progress' extra installs"
        raise ImportError(message, name="tqdm") from None
    known = local and isinstance(settings.init, str) and settings.init == "k-means++"
    picks = settings.k * settings.n_init if known else None
    style = {"unit": " steps", **(progress if isinstance(progress, Mapping) else {})}
    shown: dict[str, Any] = {}
    with ExitStack() as open_bar:

        def step(stage: str) -> None:
            if stage not in shown:
                open_bar.close()
                shown.clear()
                own = {"desc": stage, "total": picks if stage == "seeding" else None}
                shown[stage] = open_bar.enter_context(tqdm(**own | style))
            shown[stage].update()

        yield step
