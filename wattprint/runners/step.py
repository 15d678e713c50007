"""The contract for a step that remembers things between elements."""

from collections.abc import Iterable, Iterator
from typing import Any


class Step:
    """A state machine that ``Stateful`` hosts. An instance serves one shard of the elements."""

    needs_snapshot = False
    """A step sets this when it has read or written anything outside itself, since repeating its
    calls of :meth:`take` would then not rebuild its state."""

    def take(self, element: Any, wall_s: float, flush: bool) -> Iterable[Any]:
        """Yield the outputs for an element, or for None when only time has passed.

        ``wall_s`` is the wall clock in Unix seconds. With ``flush``, nothing may be held back.
        """
        raise NotImplementedError

    def maintain(self, flush: bool) -> Iterable[Any]:
        """Yield the outputs of slow work, such as reading files. It is called every few seconds."""
        return ()

    @property
    def is_waiting(self) -> bool:
        """Whether time alone could bring more outputs."""
        return False

    def before_saving(self) -> Iterable[Any]:
        """Write whatever a job that goes on from the saved state must find. Yield any outputs."""
        return ()

    def save(self) -> Iterator[bytes]:
        """Yield the state in parts of a megabyte or so, which may be restored in any order."""
        raise NotImplementedError

    def restore(self, part: bytes) -> None:
        raise NotImplementedError
