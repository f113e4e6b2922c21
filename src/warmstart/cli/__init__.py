"""The `warmstart` command: parse, call, print."""

import _thread
import gc
import io
import os
import signal
import sys
import threading
import warnings
from types import FrameType
from typing import Any

from warmstart.cli.terminal import tell
from warmstart.compute.signals import stop_signals
from warmstart.errors import WarmstartError, WarmstartWarning, without_passwords


def main() -> None:
    interruption = _Interruption()
    # Imports make many objects and no garbage, so frequent collections would only slow the start.
    gc.set_threshold(50_000)
    # Huge pages for torch's tables, whose rows are read at random. NumPy asks for them by itself.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.simplefilter("always", WarmstartWarning)
    warnings.showwarning = lambda message, *_, **__: tell(f"WARNING: {message}", "bold yellow")
    try:
        from warmstart.cli.app import app

        app(prog_name="warmstart")
    except BaseException as error:
        if interruption.signal:
            tell("Interrupted. No file was left half written.")
            sys.exit(128 + interruption.signal)
        if isinstance(error, MemoryError):
            tell("Error: out of memory. Use less data, or a smaller dim or batch_size.", "bold red")
        elif isinstance(error, WarmstartError | OSError):
            tell(f"Error: {without_passwords(str(error))}", "bold red")
        else:
            raise
        sys.exit(1)


class _Interruption:
    """Remembers Ctrl-C, since compiled libraries turn it into errors of their own, or swallow it in a callback."""

    def __init__(self) -> None:
        self.signal = 0
        for number in stop_signals():
            signal.signal(number, self._stop)
        sys.unraisablehook = self._raise_again

    def _stop(self, number: int, frame: FrameType | None) -> None:
        self.signal = self.signal or number
        raise KeyboardInterrupt

    def _raise_again(self, unraisable: Any) -> None:
        if self.signal:
            timer = threading.Timer(0.05, _thread.interrupt_main)
            timer.daemon = True
            timer.start()
        else:
            sys.__unraisablehook__(unraisable)
