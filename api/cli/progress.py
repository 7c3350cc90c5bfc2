"""Shows a progress bar on standard error while a slow command runs."""

import sys
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import RenderableType

_QUIET_SECONDS = 0.7
_FRAME_SECONDS = 0.1


class Progress:
    """A progress bar. Its own thread draws it, so `update` is cheap and a quick answer shows no bar."""

    def __init__(self, label: str) -> None:
        self.label = label
        self._counts = 0, 0
        self._finished = threading.Event()
        self._painter = threading.Thread(target=self._paint, name="progress", daemon=True)

    def __enter__(self) -> "Progress":
        if sys.stderr.isatty():
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._painter.is_alive():
            self._painter.join()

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

        done, total = self._counts
        row = Table.grid(padding=(0, 1))
        row.add_row(self.label, ProgressBar(total or None, done, width=30), f"{done:,} of {total:,}" if total else "")
        return row
