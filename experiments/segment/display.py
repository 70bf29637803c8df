"""How a command shows what it is doing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pdseg.experiments.run import Watch


@dataclass(frozen=True)
class Display:
    """By default it is silent."""

    say: Callable[[str], None] = lambda text: None
    training: Callable[[int], AbstractContextManager["Watch | None"]] = lambda steps: nullcontext()
    mapping: Callable[[int], AbstractContextManager[Callable[[], None]]] = lambda tiles: (
        nullcontext(lambda: None)
    )
