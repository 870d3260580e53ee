"""Times wai against its peers, checks that their results are equal and prints Markdown tables."""

import argparse
import re
import sys
from pathlib import Path

from harness.race import Failure, Refused
from harness.tools import ROOT
from workloads import (
    arm,
    batches,
    calls,
    changes,
    claims,
    clouds,
    compile,
    draft,
    editor,
    exact,
    explore,
    falsify,
    fleet,
    formats,
    future,
    growth,
    headline,
    live,
    loops,
    microcontroller,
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
    worst,
)

WORKLOADS = {
    "headline": headline.run,
    "calls": calls.run,
    "worst": worst.run,
    "microcontroller": microcontroller.run,
    "batches": batches.run,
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
    "changes": changes.run,
    "falsify": falsify.run,
    "stress": stress.run,
    "future": future.run,
    "sliced": sliced.run,
    "window": window.run,
    "clouds": clouds.run,
    "arm": arm.run,
    "live": live.run,
    "verify": verify.run,
    "claims": claims.run,
    "realizable": realizable.run,
    "loops": loops.run,
    "swarm": swarm.run,
    "repair": repair.run,
    "simulate": simulate.run,
    "exact": exact.run,
    "python": python.run,
}
DOCS = ROOT / "docs/performance.md"
README = ROOT / "README.md"


def write_docs(page: Path, name: str, tables: str) -> None:
    section = re.compile(f"(?<=<!-- {name} -->\n).*(?=<!-- /{name} -->)", re.DOTALL)
    text, found = section.subn(lambda _: f"{tables}\n", page.read_text())
    if not found:
        raise Failure(f"{page} has no section marked <!-- {name} -->")
    page.write_text(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("workload", nargs="*", help=f"{', '.join(WORKLOADS)}; all by default")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="wai and hand-written only, for tuning")
    mode.add_argument("--docs", action="store_true", help="rewrite the documents' tables")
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
                write_docs(DOCS, name, "\n\n".join(tables))
                if name == "headline":
                    write_docs(README, name, headline.for_readme())
        except Refused as refusal:
            print(f"Skipped, as wai does not compile its source:\n\n```\n{refusal}\n```\n")
            status = 1
        except Failure as failure:
            print(f"error: {name}: {failure}", file=sys.stderr)
            status = 1
    return status


sys.exit(main())
