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
) -> Callable[[str, int, Path, int], dict[str, Contender]]:
    """Builds each (name, a, b). Returns what gives the contenders for a name, b, table and rows."""
    folder = generated(folder, monitors)

    def contenders(name: str, b: int, table: Path, rows: int) -> dict[str, Contender]:
        monitor, built = folder / f"{name}_{b}", {}
        for index, (variant, flags) in enumerate(VARIANTS.items()):
            binary = f"{monitor}_{index}"
            options = ["-O3", f"-march={tools.CPU}", *flags, f'-DHEADER="{monitor}.h"']
            sources = SOURCES / "copilot_driver.c", f"{monitor}.c"
            tools.prepare("gcc", *options, *sources, "-o", binary)
            built[variant] = self_timed(binary, table, rows)
        return built

    return contenders
