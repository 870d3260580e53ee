"""Columns in every layout give what the same records give in a file."""

import math
import tracemalloc
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import Json, command, drive, summary, write

import wai

KEEP: Any = ["findings", "decisions", "rows"]
LOW = "event e { x: f64 } hard rule low: e.x < 1"


def long(records: list[Json]) -> pl.DataFrame:
    return pl.DataFrame(records, infer_schema_length=None)


def wide(records: list[Json]) -> pl.DataFrame:
    def row(time: float, event: str, **fields: object) -> Json:
        return {"time": time} | {f"{event}.{name}": value for name, value in fields.items()}

    return long([row(**record) for record in records])


def nested(records: list[Json]) -> pl.DataFrame:
    def row(time: float, event: str, **fields: object) -> Json:
        return {"time": time, event: fields}

    return long([row(**record) for record in records])


def ragged(frame: pl.DataFrame) -> dict[str, Any]:
    """Each column in chunks of its own size, which start in the middle of their buffers."""
    columns = {}
    for size, name in enumerate(frame.columns, 37):
        whole = pa.array(frame[name].to_list()[:3] + frame[name].to_list())
        starts = range(3, len(whole), size)
        columns[name] = pa.chunked_array([whole[:0], *(whole.slice(at, size) for at in starts)])
    return columns


def masked(frame: pl.DataFrame) -> dict[str, Any]:
    """Every other element of arrays that run backwards."""
    columns = {}
    for column in frame:
        values = column.fill_null(strategy="forward").fill_null(strategy="backward").to_numpy()
        columns[column.name] = np.ma.masked_array(
            np.repeat(values[::-1], 2)[::-2], column.is_null().to_numpy()
        )
    return columns


FORMS: dict[str, Callable[[pl.DataFrame], Any]] = {
    "polars": lambda frame: frame,
    "polars, sliced": lambda frame: pl.concat([frame.head(5), frame], rechunk=True).slice(5),
    "polars, categorical": lambda frame: frame.cast({pl.String: pl.Categorical}),
    "pandas": lambda frame: frame.to_pandas(),
    "pandas, indexed": lambda frame: frame.to_pandas().set_index("time"),
    "arrow": lambda frame: frame.to_arrow(),
    "arrow, sliced": lambda f: (
        pl.concat([f[:5], f]).to_arrow().combine_chunks().to_batches()[0][5:]
    ),
    "arrow, ragged": ragged,
    "numpy": masked,
    "lists": lambda frame: frame.to_dict(as_series=False),
}


@pytest.mark.parametrize(
    ("layout", "form"),
    [(layout, form) for layout in (long, wide, nested) for form in FORMS if layout is not nested]
    + [(nested, form) for form in ("polars", "polars, sliced", "arrow, sliced", "arrow, ragged")],
)
def test_a_table_reads_as_its_file_does(
    rover: wai.Rules, tmp_path: Path, layout: Callable[[list[Json]], pl.DataFrame], form: str
) -> None:
    records = drive(2500)
    expected = rover.replay(write(tmp_path / "drive.jsonl", records), keep=KEEP)
    found = rover.run(FORMS[form](layout(records)), keep=KEEP)
    assert found.summary == expected.summary
    assert found.findings.to_arrow() == expected.findings.to_arrow()
    assert found.decisions["cmd"].to_arrow() == expected.decisions["cmd"].to_arrow()
    assert found.rows["mean"].to_arrow() == expected.rows["mean"].to_arrow()


def test_frames_hold_what_the_command_prints(rover: wai.Rules, rover_file: Path) -> None:
    trace = write(rover_file.with_name("drive.jsonl"), drive(600))
    lines = command("run", rover_file, trace, "--fail-on", "any")
    run = rover.replay(trace, keep=KEEP, fail_on="any")
    assert run.summary == summary(lines) and not run.ok

    findings = run.findings.to_pandas()
    assert Counter(findings["kind"]) == run.summary["findings"]
    late = findings[(findings["name"] == "eases") & (findings["kind"] == "violated")]
    violations = [it for it in lines if it["kind"] == "violation"]
    assert list(zip(late["time"], late["key"], strict=True)) == [
        (it["time"], f'{{"id":{it["key"]["id"]}}}') for it in violations
    ]

    decisions = run.decisions["cmd"].to_polars()
    assert decisions.select("step", "outcome", "cost", "violated", "released.v").rows() == [
        (it["step"], it["outcome"], it.get("cost"), " ".join(it["violated"]) or None)
        + (it["released"]["v"],)
        for it in lines
        if it["kind"] in ("action", "revoke")
    ]
    means = [it["values"]["v"] for it in lines if it["kind"] == "row"]
    assert run.rows["mean"].to_polars()["mean.v"].to_list() == means


def violating(rules: str, table: Any) -> list[tuple[int, str]]:  # noqa: ANN401
    return wai.compile(rules).run(table).findings.to_polars().select("step", "kind").rows()


@pytest.mark.parametrize("dtype", "f2 f4 f8 >f8 g i1 i2 i4 i8 u1 u2 u4 u8 O".split())
def test_one_event_in_any_type_of_number(dtype: str) -> None:
    x = np.zeros(5000, dtype)
    x[[3, 4500]] = 7
    matrix = np.stack([np.arange(5000), x], axis=1)
    structured = np.array(list(enumerate(x)), [("time", "i4"), ("x", dtype)])
    for table in {"time": range(5000), "x": x}, dict(zip("tx", matrix.T, strict=True)), structured:
        assert violating(LOW, table) == [(3, "violated"), (4500, "violated")]


@pytest.mark.parametrize("odd", [np.float64, np.float32])
def test_many_fields_each_get_their_own_column(odd: type[np.floating[Any]]) -> None:
    values = np.arange(9 * 1000, dtype=np.float64).reshape(9, 1000)
    fields = {f"x{at}": row.astype(odd) if at == 5 else row for at, row in enumerate(values)}
    source = f"action cmd {{ {': f64, '.join(fields)}: f64 }} hard rule r: cmd.x0 >= 0"
    run = wai.compile(source).run({"time": np.arange(1000), **fields}, keep="decisions")
    released = run.decisions["cmd"].to_polars().select(f"released.{name}" for name in fields)
    assert np.array_equal(released.to_numpy().T, values)


def test_nulls_and_nan_are_unknown_and_block() -> None:
    rules = "action cmd { v: f64, on: bool, n: int } hard rule r: cmd.on or cmd.v < 1 or cmd.n < 1"
    v, on, n = [0, math.nan, None, 0, 0], [True, True, True, None, True], [0, 0, 0, 0, math.nan]
    for prefix in "", "cmd.":
        columns = {f"{prefix}v": pl.Series(v, strict=False), f"{prefix}on": pl.Series(on)}
        table = {"time": range(5), f"{prefix}n": np.array(n), **columns}
        assert violating(rules, table) == [(step, "blocked") for step in range(1, 5)]
    only_nan = {"time": [0, 1], "cmd.v": np.array([0.5, math.nan])}
    assert (1, "blocked") in violating("action cmd { v: f64 } hard rule r: cmd.v < 1", only_nan)


def test_a_marker_column_holds_an_event_with_no_field() -> None:
    rules = "event e { x: f64 } action fire { } hard rule r on fire: e.x < 1"
    table = {"time": range(4), "e.x": [2, None, 0, None], "fire": np.array([0, 1, 0, 1], bool)}
    assert violating(rules, table) == [(1, "violated"), (1, "blocked")]


SCANS = np.array([[2, 3], [3, 0.5], [math.nan, math.nan], [4, 5]], np.float32)


@pytest.mark.parametrize(
    "columns",
    [
        {"ranges": SCANS},
        {"ranges": np.asfortranarray(SCANS)},
        {"ranges": SCANS.astype(np.float64)[:, ::-1]},
        {"ranges": list(SCANS)},
        {"ranges": pl.Series(np.concatenate([SCANS, SCANS]))[4:]},
        {"ranges": pa.array([[0], [2], [0.5], [2, None], [4]], pa.list_(pa.float32()))[1:]},
        {"ranges": pl.Series([[2.0], [0.5], [], [4.0]])},
        {"ranges[0]": SCANS[:, 0], "ranges[1]": SCANS[:, 1]},
    ],
)
def test_arrays(columns: Json) -> None:
    rules = "event scan { ranges: [f32] } hard rule clear: min(r for r in scan.ranges) > 1"
    assert violating(rules, {"time": range(4), **columns}) == [(1, "violated"), (2, "unknown")]


def test_strings_and_lists_of_records() -> None:
    rules = """type Joint { name: string, effort: f64 } event arm { joints: [Joint] }
        hard rule r: all(j.effort < 1 for j in arm.joints if j.name == "shoulder_pan_joint")"""
    joints = [[{"name": name, "effort": 2.0}] for name in ("wrist", "shoulder_pan_joint")]
    for column in joints, pl.Series(joints), pa.array(joints):
        assert violating(rules, {"time": [0, 1], "joints": column}) == [(1, "violated")]


@pytest.mark.parametrize(
    "time",
    [
        {"time": np.array([1_700_000_000.1])},
        {"time_ms": np.array([1_700_000_000_100])},
        {"timestamp [us]": [1_700_000_000_100_000.0]},
        {"time": np.array(["2023-11-14T22:13:20.1"], "M8[ms]")},
        {"time": np.array([17_000_000_001], "m8[100ms]")},
        {"time": ["2023-11-14T22:13:20.1Z"]},
        {"time": pd.Series(pd.to_datetime(["2023-11-14T23:13:20.1+01:00"]))},
    ],
)
def test_times_are_exact(time: Json) -> None:
    findings = wai.compile(LOW).run({**time, "x": [2]}).findings.to_polars()
    assert findings["time_ns"].to_list() == [1_700_000_000_100_000_000]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"time": [0, 1], "x": [0]}, "the column `x` has 1 rows, and `time` has 2"),
        ({"tme": [0], "x": [0]}, "no `time` column, only `tme`"),
        ({}, "no `time` column"),
        ({"time": [0], "xx": [0]}, "(?s)a rule reads `x`.*nearest name in the trace is `xx`"),
        ({"time": [0, 1], "x": ["0", "1"]}, "row 0: in column `x`, the text `0` is not a number"),
        ({"time": [0], "x": np.array([1j])}, "NumPy's `complex128` cannot be read as a number"),
        ({"time": [0], "x": pa.array([b"0"])}, "Arrow's `Binary` cannot be read as a number"),
        ({"time": [0], "x": np.zeros((1, 2))}, "a list is not a number"),
        ({"time": [0], "x": [object()]}, "holds a `object`"),
        ({"time": [0], "x": 0.5}, "the column `x` is a `float`"),
        ({"time": np.array([0, 2, 1]), "x": [0, 0, "a"]}, "row 2: time runs backwards, from 2.0"),
        ({"time": [0, 2, 1], "x": [0, "a", 0]}, "row 1: in column `x`"),
        ({"time": [0, None], "x": [0, 0]}, "row 1: the time is missing"),
        ({"time": np.array(["NaT"], "M8[s]"), "x": [0]}, "row 0: the time is missing"),
        ({"time": [0], "event": [0], "x": [0]}, "the number `0` is not an event's name"),
        (pa.table([[0], [0], [0]], ["time", "x", "x"]), "repeats an earlier one"),
        (pa.array([1]), "one column, not a table"),
        (np.zeros((2, 2)), "a table is a dict of columns"),
    ],
)
def test_bad_tables_are_named(table: Any, message: str) -> None:  # noqa: ANN401
    with pytest.raises(wai.InputError, match=message):
        wai.compile(LOW).run(table)


def test_whole_stamps_need_a_unit_where_a_verdict_could_depend_on_it() -> None:
    table = {"time": np.array([1_700_000_000_000, 1_700_000_000_500]), "x": [0, 0]}
    with pytest.warns(wai.WaiWarning, match="read in ms"):
        assert wai.compile(LOW).run(table).ok
    timed = wai.compile("event e { x: f64 } stale 1 s hard rule low: e.x < 1")
    with pytest.raises(wai.InputError, match="has no unit"):
        timed.run(table)
    assert timed.run(table, time_unit="ms").ok


def test_columns_that_nothing_reads_may_hold_anything() -> None:
    extra = {"a": [object()], "b": np.array([1j]), "c": pa.array([{"k": b"0"}])}
    assert wai.compile(LOW).run({"time": [0], "x": [0], **extra}).ok


def test_an_empty_table_passes_nothing() -> None:
    frame = pl.DataFrame(schema={"time": pl.Float64, "x": pl.Float64})
    tables: list[Any] = [frame, pa.Table.from_batches([], frame.to_arrow().schema)]
    for table in *tables, {"t": range(0), "x": range(0)}:
        with pytest.warns(wai.WaiWarning, match="no record of `e`"):
            assert wai.compile(LOW).run(table).summary["findings"] == {"never_checked": 1}


def test_columns_are_not_copied_and_are_let_go() -> None:
    rules, time, x = wai.compile(LOW), np.arange(400_000), np.zeros(800_000)[::2]
    tracemalloc.start()
    assert rules.run({"time": time, "x": x}).ok
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < time.nbytes / 20

    before = pa.total_allocated_bytes()
    assert rules.run(pa.table({"time": range(1000), "x": [0.0] * 1000})).ok
    assert pa.total_allocated_bytes() == before


def test_options_change_what_counts() -> None:
    rules, table = wai.compile(LOW), {"time": [0, 1, 2], "x": [2, 0, 0]}
    excused = rules.run(table, warmup="1500 ms")
    assert excused.ok and excused.findings.to_polars()["warmup"].to_list() == [True]
    assert len(rules.run(table, fail_on=["blocked"]).findings) == 0
    with pytest.raises(wai.InputError, match="in fail_on, `blokced`"):
        rules.run(table, fail_on="blokced")
    with pytest.raises(wai.InputError, match="warmup"):
        rules.run(table, warmup=-1)
    with pytest.raises(wai.Error, match="did not keep its decisions"):
        _ = excused.decisions
