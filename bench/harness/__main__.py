"""Times wai against its peers, checks that their results are equal and prints Markdown tables."""

import argparse
import re
import sys

from harness.race import Failure, Refused
from harness.tools import ROOT
from workloads import (
    built,
    columns,
    compile,
    draft,
    editor,
    explore,
    fleet,
    formats,
    future,
    gate,
    growth,
    live,
    python,
    reading,
    realizable,
    recording,
    repair,
    simulate,
    sliced,
    stress,
    swarm,
    timescales,
    verify,
    window,
)

WORKLOADS = {
    "gate": gate.run,
    "built": built.run,
    "columns": columns.run,
    "reading": reading.run,
    "recording": recording.run,
    "formats": formats.run,
    "fleet": fleet.run,
    "draft": draft.run,
    "compile": compile.run,
    "growth": growth.run,
    "editor": editor.run,
    "timescales": timescales.run,
    "explore": explore.run,
    "stress": stress.run,
    "future": future.run,
    "sliced": sliced.run,
    "window": window.run,
    "live": live.run,
    "verify": verify.run,
    "realizable": realizable.run,
    "swarm": swarm.run,
    "repair": repair.run,
    "simulate": simulate.run,
    "python": python.run,
}
DOCS = ROOT / "docs/performance.md"


def write_docs(name: str, tables: str) -> None:
    section = re.compile(f"(?<=<!-- {name} -->\n).*(?=<!-- /{name} -->)", re.DOTALL)
    text, found = section.subn(lambda _: f"{tables}\n", DOCS.read_text())
    if not found:
        raise Failure(f"{DOCS} has no section marked <!-- {name} -->")
    DOCS.write_text(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("workload", nargs="*", help=f"{', '.join(WORKLOADS)}; all by default")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="wai and hand-written only, for tuning")
    mode.add_argument("--docs", action="store_true", help="rewrite docs/performance.md's tables")
    options = parser.parse_args()
    if unknown := set(options.workload) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")

    status = 0
    for name in options.workload or WORKLOADS:
        print(f"## {name}\n", flush=True)
        tables = []
        try:
            for table in WORKLOADS[name](options.quick):
                tables.append(table)
                print(table, end="\n\n", flush=True)
            if options.docs:
                write_docs(name, "\n\n".join(tables))
        except Refused as refusal:
            print(f"Skipped, as wai does not compile its source:\n\n```\n{refusal}\n```\n")
            status = 1
        except Failure as failure:
            print(f"error: {name}: {failure}", file=sys.stderr)
            status = 1
    return status


sys.exit(main())
