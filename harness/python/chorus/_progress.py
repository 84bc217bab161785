"""A progress bar for notebooks and terminals, which needs no widgets."""

from __future__ import annotations

import sys
import time
from typing import Any

QUIET_SECONDS = 0.3
REDRAW_SECONDS = 0.2
WIDTH = 40


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class Progress:
    """Is told of the work's stage by the native module. Short work shows nothing."""

    def __init__(self, is_shown: bool = True) -> None:
        self._is_shown = is_shown
        self._next_draw = time.monotonic() + QUIET_SECONDS
        self._stage = ("", 0.0)
        self._began = (0.0, 0.0)
        self._display: Any = None
        self._line = ""

    def __enter__(self) -> Progress:  # noqa: PYI034 (`Self` needs Python 3.11)
        return self

    def __exit__(self, *_: object) -> None:
        self._erase_line()
        if self._display is not None:
            self._display.update({"text/plain": "", "text/html": ""}, raw=True)

    def notice(self, line: str) -> None:
        self._erase_line()
        print(f"note: {line}", file=sys.stderr)

    def update(self, stage: str, share: float) -> None:
        now = time.monotonic()
        if stage != self._stage[0] or share < self._stage[1]:
            self._began = (now, share)
        self._stage = (stage, share)
        if not self._is_shown or now < self._next_draw:
            return
        self._next_draw = now + REDRAW_SECONDS
        text = f"{share:4.0%}"
        if self._began[1] < share < 1:
            left = (now - self._began[0]) * (1 - share) / (share - self._began[1])
            text += f"  {left:.0f} s left" if left < 100 else f"  {left / 60:.0f} min left"
        if in_notebook():
            self._draw_in_notebook(stage, share, text)
        elif sys.stderr is not None and sys.stderr.isatty():
            self._erase_line()
            self._line = f"{stage} {'#' * round(share * WIDTH):.<{WIDTH}} {text}"
            print(self._line, end="", file=sys.stderr, flush=True)

    def _draw_in_notebook(self, stage: str, share: float, text: str) -> None:
        import html

        from IPython.display import display

        forms = {
            "text/plain": f"{stage} {text}",
            "text/html": f'{html.escape(stage)} <progress value="{share:.3f}"></progress> {text}',
        }
        if self._display is None:
            self._display = display(forms, raw=True, display_id=True)
        else:
            self._display.update(forms, raw=True)

    def _erase_line(self) -> None:
        if self._line:
            print(f"\r{' ' * len(self._line)}\r", end="", file=sys.stderr, flush=True)
            self._line = ""
