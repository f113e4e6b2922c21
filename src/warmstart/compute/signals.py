import signal


def stop_signals() -> list[signal.Signals]:
    """Return the signals that ask a program to end. Under `nohup` a hang-up is ignored, and stays so."""
    hang_up = getattr(signal, "SIGHUP", None)
    hang_ups = [hang_up] if hang_up and signal.getsignal(hang_up) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *hang_ups]
