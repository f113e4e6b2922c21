from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, total: int, unit: str, enabled: bool, done: int = 0) -> Iterator[Callable[[str], None]]:
    """Show a bar on standard error, and yield a function that advances it by one step and sets its status."""
    if not enabled:
        yield lambda status: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TextColumn(unit + " {task.completed}/{task.total}  {task.fields[status]}"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=total, completed=done, status="")
        yield lambda status: bar.update(task, advance=1, status=status)
