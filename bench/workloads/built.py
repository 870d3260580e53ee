"""The gate workload's rules from `wai build`, called from C, beside the JIT."""

from collections.abc import Iterator
from pathlib import Path

from harness import inputs, markdown, tools, wai
from harness.race import Contender, race, self_timed
from workloads import gate


def built(rules: Path, table: Path, code: str, *options: str) -> Contender:
    """`code` is the file that `wai build` writes with these options."""
    folder = rules.parent / "".join(options).replace("-", "")
    tools.prepare(tools.cli(), "build", rules, "-o", folder, "--detail", "holds", *options)
    driver = tools.BENCH / "peers/built_driver.c"
    tools.prepare("gcc", "-O2", "-I.", driver, code, "-lm", "-o", "monitor", cwd=folder)
    return self_timed(folder / "monitor", table, gate.EVENTS)


def run(_quick: bool) -> Iterator[str]:
    folder = tools.folder("built")
    rules = wai.rules(folder / "gate.wai", gate.source(gate.FORBIDDEN))
    table = inputs.write_table(gate.commands(gate.EVENTS), folder / "commands.table")
    engines = {
        "JIT": wai.engine(rules, table, "actions", "each"),
        "object": built(rules, table, "gate.o", "--emit", "obj"),
        "object, this processor": built(rules, table, "gate.o", "--cpu", "native"),
        "C, gcc -O2": built(rules, table, "gate.c", "--emit", "c"),
    }
    (first, jit), *others = race(gate.EVENTS, engines).items()
    rows = [(name, ns, markdown.at_most(ns / jit, 1)) for name, ns in others]
    header = ["One call an event", "ns per event", "Over the JIT"]
    yield markdown.table(header, [(first, jit, ""), *rows])
