"""A monitor from `wai build` as a contender, called from C through its header."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from harness import tools
from harness.race import Contender, execute, self_timed

# As Copilot's C and the hand-written C are compiled.
GCC = "gcc", "-O3", f"-march={tools.CPU}"


def build(rules: Path, folder: Path, *options: str) -> None:
    """Writes `rules.h` into the folder, with `rules.c` or `rules.o`."""
    execute(tools.cli(), "build", rules, "-o", folder, "--name", "rules", *options)


@dataclass(frozen=True)
class Caller:
    """A C program that hands each row of a table to one event of the rules."""

    rules: Path
    event: str
    # Those of the table that the rules read, in their declared order.
    fields: Sequence[str]
    trace: pl.DataFrame
    table: Path

    def source(self, call: str = "on") -> Contender:
        """The rules as C, in a file of their own. `call` is `on` or `judge`."""
        return self.linked(f"c_{call}", self.calling(call), "rules.c", "--emit", "c")

    def object(self, call: str = "on") -> Contender:
        cpu = "--cpu", tools.CPU
        return self.linked(f"object_{call}", self.calling(call), "rules.o", *cpu)

    def handwritten(self, body: str) -> Contender:
        """A function in a file of its own, whose `body` returns the mask of failures for `it`."""
        head = "uint64_t by_hand(const FIELDS *it)"
        text = f'#include <math.h>\n#include "fields.h"\n\n{head} {{\n{body}}}\n'
        code = tools.write(self.rules.with_suffix(".c"), text)
        return self.linked("hand", f"{head};\n#define HANDWRITTEN by_hand", code, "--emit", "c")

    def calling(self, call: str) -> str:
        return f"#define {call.upper()} rules_{call}_{self.event}"

    def linked(self, name: str, call: str, code: str | Path, *options: str) -> Contender:
        folder = self.rules.with_name(f"{self.rules.stem}_{name}")
        shutil.rmtree(folder, ignore_errors=True)
        build(self.rules, folder, "--detail", "holds", *options)
        lines = [
            '#include "rules.h"',
            f"#define FIELDS rules_{self.event}_t",
            f"#define COLUMNS {self.trace.width}",
            f"#define OF_CELLS {', '.join(map(self.cell, self.fields))}",
        ]
        tools.write(folder / "fields.h", "\n".join([*lines, call, ""]))
        driver = tools.BENCH / "peers/built_driver.c"
        tools.prepare(*GCC, "-I.", driver, code, "-lm", "-o", "monitor", cwd=folder)
        return self_timed(folder / "monitor", self.table, self.trace.height)

    def cell(self, field: str) -> str:
        cell = f"CELL({self.trace.columns.index(field)})"
        return f"wai_bool_of({cell} != 0)" if self.trace[field].dtype == pl.Boolean else cell
