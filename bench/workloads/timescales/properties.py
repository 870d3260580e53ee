"""The ten properties, for wai and for RTLola."""

import re

from harness.rtlola import Spec

CLOSES = "(e.r and not e.q and once e.q)"
RESPONDS = "((e.s -> once[{a}:{b}] e.p) and not (not e.s since[{b}:] e.p))"

FORMULAS = {
    "AbsentAQ": "once[:{b}] e.q -> (not e.p since e.q)",
    "AbsentBR": "e.r -> historically[:{b}] not e.p",
    "AbsentBQR": CLOSES + " -> (not e.p since[{a}:{b}] e.q)",
    "AlwaysAQ": "once[:{b}] e.q -> (e.p since e.q)",
    "AlwaysBR": "e.r -> historically[:{b}] e.p",
    "AlwaysBQR": CLOSES + " -> (e.p since[{a}:{b}] e.q)",
    "RecurGLB": "once[:{b}] e.p",
    "RecurBQR": CLOSES + " -> (once[:{b}] (e.p or e.q) since e.q)",
    "RespondGLB": RESPONDS,
    "RespondBQR": f"{CLOSES} -> ({RESPONDS} since e.q)",
}


def atoms(name: str) -> list[str]:
    return sorted(set(re.findall(r"\be\.(\w)", FORMULAS[name])))


def source(*properties: tuple[str, int, int]) -> str:
    """A rule file with each (name, a, b)."""
    fields = sorted({atom for name, _, _ in properties for atom in atoms(name)})
    lines = [f"event e {{ {', '.join(f'{field}: bool' for field in fields)} }} stale never"]
    lines += [f"hard property {n}_{b}: {FORMULAS[n].format(a=a, b=b)}" for n, a, b in properties]
    return "\n".join(lines) + "\n"


def lola(name: str, a: int, b: int) -> Spec:
    """RTLola has no metric operators, so it gets counters and delay lines."""
    streams: list[str] = []
    pacing = f"@({' && '.join(atoms(name))})"

    def stream(kind: str, body: str, first: int | str) -> str:
        """Adds a stream, in whose body LAST is its own previous value."""
        this = f"v{len(streams)}"
        body = body.replace("LAST", f"{this}.offset(by: -1).defaults(to: {first})")
        streams.append(f"output {this}: {kind} {pacing} := {body}")
        return this

    def age(x: str) -> str:
        return stream("Int64", f"if {x} then 0 else LAST + 1", 10**9)

    def delayed_age(atom: str) -> str:
        delayed = f"{atom}.offset(by: -{a}).defaults(to: false)"
        return stream("Int64", f"if {delayed} then {a} else LAST + 1", 10**9)

    def recently(x: str) -> str:
        return f"({age(x)} <= {b})"

    def since(x: str, y: str) -> str:
        return stream("Bool", f"{y} || ({x} && LAST)", "false")

    def bounded_since(x: str, y: str) -> str:
        steps = delayed_age(y)
        return f"({steps} <= {b} && {steps} <= {age(f'!({x})')})"

    def closes() -> str:
        return f"(r && !q && {stream('Bool', 'q || LAST', 'false')})"

    def responds() -> str:
        waiting = stream("Int64", "if s || LAST < 0 then (if p then 0 else -1) else LAST + 1", -1)
        return f"((!s || {delayed_age('p')} <= {b}) && {waiting} < {b})"

    violated = {
        "AbsentAQ": lambda: f"{recently('q')} && !{since('!p', 'q')}",
        "AbsentBR": lambda: f"r && {recently('p')}",
        "AbsentBQR": lambda: f"{closes()} && !{bounded_since('!p', 'q')}",
        "AlwaysAQ": lambda: f"{recently('q')} && !{since('p', 'q')}",
        "AlwaysBR": lambda: f"r && {recently('!p')}",
        "AlwaysBQR": lambda: f"{closes()} && !{bounded_since('p', 'q')}",
        "RecurGLB": lambda: f"!{recently('p')}",
        "RecurBQR": lambda: f"{closes()} && !{since(recently('p || q'), 'q')}",
        "RespondGLB": lambda: f"!{responds()}",
        "RespondBQR": lambda: f"{closes()} && !{since(responds(), 'q')}",
    }[name]()
    return Spec(atoms(name), "Bool", [*streams, f"output verdict: Bool {pacing} := {violated}"])
