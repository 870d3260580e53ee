"""The language server as an editor sees it: over its pipes, with the JSON included."""

import json
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import tools
from harness.markdown import at_most, figure, judged, table
from harness.race import Failure
from workloads import gate
from workloads.compile import FLAT, random_rules

Message = dict[str, Any]
# The file's first rule, in which each edit replaces the bound.
EDITED = "hard rule edited reports: probe.gap < "
HEADER = f"event probe {{ gap: f64<m> }}\n{EDITED}00000 m\n"
SAMPLES = 200


class Editor:
    def __init__(self, server: "subprocess.Popen[bytes]", uri: str) -> None:
        if not (server.stdin and server.stdout):
            raise Failure("the server has no pipes")
        self.pid, self.input, self.output = server.pid, server.stdin, server.stdout
        self.uri, self.version = uri, 0

    def send(self, method: str, params: Message, **more: int) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.input.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.input.flush()

    def receive(self, is_wanted: Callable[[Message], bool]) -> Message:
        while header := self.output.readline():
            message: Message = json.loads(self.output.read(int(header.split()[1]) + len("\r\n")))
            if is_wanted(message):
                return message
        raise Failure("the server stopped")

    def request(self, method: str, params: Message) -> Message:
        self.send(method, params, id=1)
        result: Message = self.receive(lambda message: "id" in message)["result"]
        return result

    def codes(self) -> list[str]:
        published = self.receive(lambda it: it.get("params", {}).get("version") == self.version)
        return [diagnostic["code"] for diagnostic in published["params"]["diagnostics"]]

    def edit(self) -> None:
        """Writes a new bound, every other one in the wrong unit, and waits for the diagnostics."""
        self.version += 1
        is_wrong = self.version % 2 == 0
        text = f"{self.version:05} {'s' if is_wrong else 'm'}"
        start, end = ({"line": 1, "character": len(EDITED) + at} for at in (0, len(text)))
        change = {"range": {"start": start, "end": end}, "text": text}
        document = {"uri": self.uri, "version": self.version}
        self.send("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})
        if (codes := self.codes()) != ["unit-mismatch"] * is_wrong:
            raise Failure(f"the bound {text} gave {codes}")

    def complete(self) -> None:
        position = {"line": 1, "character": EDITED.index("gap")}
        params = {"textDocument": {"uri": self.uri}, "position": position}
        items = self.request("textDocument/completion", params)["items"]
        if [item["label"] for item in items] != ["gap"]:
            raise Failure(f"completion gave {items}")

    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024


@contextmanager
def editing(lines: int) -> Iterator[Editor]:
    """A server with a file open that has a rule on nearly every line."""
    command = gate.commands(1).row(0, named=True)
    overhead = (HEADER + gate.source([])).count("\n")
    text = HEADER + gate.source(random_rules(lines - overhead, command)[0])
    pipe = subprocess.PIPE
    with subprocess.Popen([tools.cli(), "lsp"], stdin=pipe, stdout=pipe) as server:
        editor = Editor(server, (tools.folder("editor") / "rules.wai").as_uri())
        editor.request("initialize", {"capabilities": {}})
        document = {"uri": editor.uri, "languageId": "wai", "version": 0, "text": text}
        editor.send("textDocument/didOpen", {"textDocument": document})
        editor.codes()
        yield editor


def milliseconds(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def latency() -> str:
    rows: list[list[str | float]] = []
    for lines, goal in (200, 5), (5000, 30):
        with editing(lines) as editor:
            pairs = [
                (milliseconds(editor.edit), milliseconds(editor.complete)) for _ in range(SAMPLES)
            ]
        for at, (name, limit) in enumerate([("Edit to diagnostics", goal), ("Completion", 10)]):
            samples = [pair[at] for pair in pairs]
            median, slow = statistics.median(samples), statistics.quantiles(samples, n=20)[-1]
            cells = [judged(figure(ms), ms < limit) for ms in (median, slow)]
            rows.append([f"{name}, {lines:,} lines", *cells, str(limit)])
    return table(["Language server, ms", "Median", "95th percentile", "Goal"], rows)


def memory() -> str:
    """Memory rises and falls as the compiler starts afresh, so the peaks of two halves compare."""
    with editing(200) as editor:
        sizes = []
        for _ in range(10_000):
            editor.edit()
            sizes.append(editor.resident_mib())
    early, late = max(sizes[:5000]), max(sizes[5000:])
    header = ["Peak resident MiB", "Edits 1 to 5,000", "5,001 to 10,000", f"Goal: within {FLAT}×"]
    return table(header, [["200 lines", early, late, at_most(late / early, FLAT)]])


def run(_quick: bool) -> Iterator[str]:
    yield latency()
    yield memory()
