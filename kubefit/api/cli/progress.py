"""Shows a progress bar on standard error while a slow command runs."""

import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.console import RenderableType

_QUIET_SECONDS = 0.7
_FRAME_SECONDS = 0.1

_open: list["Progress"] = []
"""The bars that have been entered. The first one's thread draws the last."""


class Progress:
    """A progress bar. Its own thread draws it, so `update` is cheap and a quick answer shows no bar."""

    unit = ""

    def __init__(self, label: str) -> None:
        self.label = label
        self._counts = 0, 0
        self._finished = threading.Event()
        self._painter = threading.Thread(target=self._paint, name="progress", daemon=True)

    def __enter__(self) -> Self:
        _open.append(self)
        if sys.stderr.isatty() and len(_open) == 1:
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._painter.is_alive():
            self._painter.join()
        if self in _open:
            del _open[_open.index(self) :]

    def update(self, done: int, total: int) -> None:
        self._counts = done, total

    def _paint(self) -> None:
        if self._finished.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.live import Live

        with Live(self._frame(), console=Console(stderr=True), auto_refresh=False, transient=True) as live:
            live.refresh()
            while not self._finished.wait(_FRAME_SECONDS):
                live.update(self._frame(), refresh=True)

    def _frame(self) -> "RenderableType":
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        bar = _open[-1]
        done, total = bar._counts
        counts = f"{done:,} of {total:,}{bar.unit}" if total else f"{done:,}{bar.unit}" if done else ""
        row = Table.grid(padding=(0, 1))
        row.add_row(
            Text(bar.label, no_wrap=True, overflow="ellipsis"), ProgressBar(total or None, done, width=30), counts
        )
        return row


class ReadingProgress(Progress):
    """A progress bar over the bytes of a file. A pipe has no size, so its bar only counts."""

    unit = " MiB"

    def __init__(self, name: str, size: int) -> None:
        super().__init__(f"Reading {Path(name).name or name}")
        self._size = size

    def read_so_far(self, size: int) -> None:
        self.update(size // 2**20, self._size // 2**20)
