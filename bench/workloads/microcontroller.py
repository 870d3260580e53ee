"""The C of the Timescales properties on a Cortex-M4 under QEMU, beside Copilot's."""

import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean, median

from harness import built, copilot, tools
from harness.markdown import table
from harness.race import Argument, Failure, execute
from workloads import timescales
from workloads.timescales import properties

STEPS = 1000
ATOMS = "pqrs"
GCC = (
    *("arm-none-eabi-gcc", "-Os", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard"),
    *("-mfpu=fpv4-sp-d16", "--specs=nano.specs", "-nostartfiles"),
    *("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"),
)
MEASURES = (
    "Code and constants, bytes",
    "Static RAM, bytes",
    "Stack, bytes",
    "Instructions a step, median",
    "Instructions in the longest step",
)


@dataclass(frozen=True)
class Firmware:
    violations: int
    code: int
    ram: int
    stack: int
    instructions: list[int]

    def beyond(self, driver: "Firmware") -> tuple[float, ...]:
        """One figure for each of `MEASURES`."""
        sizes = self.code - driver.code, self.ram - driver.ram, self.stack
        return *sizes, median(self.instructions), max(self.instructions)


def emulated(folder: Path, *options: Argument) -> Firmware:
    """QEMU logs each instruction with its function. A step lies between two of `_start`."""
    driver, image, log = tools.BENCH / "peers/cortex_m4_driver.c", folder / "elf", folder / "log"
    tools.prepare(*GCC, "-I.", driver, *options, "-o", image, cwd=folder)
    code, data, zeroed = map(int, execute("arm-none-eabi-size", image)[1].split()[6:9])
    # QEMU 7.2 cannot start a process on its `cortex-m4`. The instructions are the same on `max`.
    command = "qemu-arm", "-cpu", "max", "-singlestep", "-d", "exec,nochain", "-D", log, image
    violations, stack = struct.unpack("<II", subprocess.check_output(command))
    functions = (line.split()[-1] for line in log.read_text().splitlines())
    stretches = (list(it) for _, it in groupby(functions, lambda name: name == "_start"))
    steps = [len(stretch) for stretch in stretches if stretch[0] == "one_step"]
    return Firmware(violations, code + data, data + zeroed, stack, steps)


def both(case: timescales.Case, from_copilot: Path) -> tuple[tuple[float, ...], ...]:
    folder, rows = tools.folder("microcontroller"), case.trace(STEPS).select(*ATOMS).rows()
    steps = ", ".join(str(sum(int(it) << bit for bit, it in enumerate(row))) for row in rows)
    text = f"static const uint8_t steps[] = {{{steps}}};\nstatic uint32_t violations;\n"
    tools.write(folder / "steps.h", text)
    built.build(case.rules(), folder, "--emit", "c", "--detail", "holds")
    fields = (f"wai_bool_of(bits & {1 << ATOMS.index(it)})" for it in properties.atoms(case.name))
    ours = emulated(folder, f"-DOF_BITS={', '.join(fields)}", "rules.c")
    monitor = from_copilot / f"{case.name}_{case.b}"
    theirs = emulated(folder, f'-DCOPILOT="{monitor}.h"', f"{monitor}.c")
    if ours.violations != theirs.violations or len(ours.instructions) != STEPS:
        raise Failure(f"{case}: wai finds {ours.violations} and Copilot {theirs.violations}")
    driver = emulated(folder)
    return ours.beyond(driver), theirs.beyond(driver)


def run(_quick: bool) -> Iterator[str]:
    tools.debian("gcc-arm-none-eabi", "libnewlib-arm-none-eabi", "qemu-user")
    columns = {}
    for a, b in timescales.SCALES[::2]:
        monitors = [(name, a, b) for name in properties.FORMULAS]
        sources = copilot.generated(tools.folder("microcontroller"), monitors)
        each = [both(timescales.Case(*monitor), sources) for monitor in monitors]
        for side, figures in zip(("wai", "Copilot"), zip(*each, strict=True), strict=True):
            columns[f"{side}, bound {b:,}"] = map(geometric_mean, zip(*figures, strict=True))
    rows = zip(MEASURES, *([f"{it:,.0f}" for it in c] for c in columns.values()), strict=True)
    yield table(["Cortex-M4", *columns], rows)
