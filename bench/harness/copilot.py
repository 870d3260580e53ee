"""Copilot as a contender: its Haskell generates C, which gcc compiles into a driver."""

from collections.abc import Callable, Iterable
from pathlib import Path

from harness import tools
from harness.race import Contender, self_timed

SOURCES = tools.BENCH / "peers"
# Compiled as a file of its own, and inlined into the driver's loop at link time.
VARIANTS = {"Copilot": [], "Copilot, inlined": ["-flto"]}


def generated(folder: Path, monitors: Iterable[tuple[str, int, int]]) -> Path:
    """Writes NAME_B.c and NAME_B.h for each (name, a, b), and returns their folder."""
    tools.debian("gcc", "libghc-copilot-dev", "libghc-copilot-c99-dev")
    folder = folder / "copilot"
    folder.mkdir(exist_ok=True)
    arguments = [word for monitor in monitors for word in monitor]
    tools.prepare("runghc", SOURCES / "Timescales.hs", *arguments, cwd=folder)
    return folder


def compiled(
    folder: Path, monitors: Iterable[tuple[str, int, int]]
) -> Callable[[str, int, Path, int, str], Contender]:
    """Generates each (name, a, b). The result takes a name, b, table, rows and variant."""
    folder = generated(folder, monitors)

    def contender(name: str, b: int, table: Path, rows: int, variant: str) -> Contender:
        monitor = folder / f"{name}_{b}"
        options = ["-O3", f"-march={tools.CPU}", *VARIANTS[variant], f'-DHEADER="{monitor}.h"']
        tools.prepare("gcc", *options, SOURCES / "copilot_driver.c", f"{monitor}.c", "-o", monitor)
        return self_timed(monitor, table, rows)

    return contender
