"""`Rules.explore`, on controllers whose failures are known."""

import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from support import command, write

import wai

SOURCE = """
event ctx { gap: f64<m> in 0..4, grip: f64 in 0..1 }
action cmd { v: f64<m/s> }
hard rule stop: if ctx.gap < 1 m then cmd.v <= 0 m/s
"""
RULES = wai.compile(SOURCE)
LIDAR = wai.compile("""
use std.ros.sensor_msgs.LaserScan
use std.lidar.clearance
event scan: LaserScan stale 1 s
event odom { speed: f64<m/s> } stale never
action cmd { v: f64<m/s> }
hard rule keep_clear: if clearance(scan) < 30 cm then cmd.v <= 0 m/s
""")

Batch = dict[str, Any]


def hasty(batch: Batch) -> Any:  # noqa: ANN401
    """On a slippery floor it stops too late."""
    return np.where(batch["ctx.gap"] < np.where(batch["ctx.grip"] < 0.5, 0.5, 1), 0.0, 1.0)


def test_batches_map_a_failure_and_are_the_same_each_time() -> None:
    def explored() -> tuple[wai.Exploration, list[list[float]]]:
        batches = []

        def controller(batch: Batch) -> object:
            assert threading.current_thread() is threading.main_thread()
            batches.append(batch["ctx.gap"].tolist())
            return {"cmd": {"v": hasty(batch)}}

        return RULES.explore(controller, budget=2000, batch=50), batches

    found, batches = explored()
    assert not found.ok and found.counterexamples[0]["violated"] == ["stop"]
    assert found.summary["shares"]["unpermissible"] == pytest.approx(1 / 16, abs=0.01)
    assert sum(map(len, batches)) == found.summary["calls"] <= 2000
    assert max(map(len, batches)) == 50 and len(batches) < 700
    assert explored()[1] == batches
    assert wai.diff(RULES, wai.compile(found.export())).relation == "stricter"
    assert "budget=2000" in found.html()


def test_a_batch_of_one_gives_the_map_of_the_command(tmp_path: Path) -> None:
    script = """import json, sys
for line in sys.stdin:
    ctx = json.loads(line)["events"]["ctx"]
    stops = ctx["gap"] < (0.5 if ctx["grip"] < 0.5 else 1)
    print(json.dumps({"cmd": {"v": 0.0 if stops else 1.0}}), flush=True)
"""
    (rules := tmp_path / "rules.wai").write_text(SOURCE)
    words: list[str | Path] = ["explore", rules, "--budget=400", "--timeout=60s"]
    lines = command(*words, "--", sys.executable, "-c", script)
    found = RULES.explore(hasty, budget=400, batch=1)
    assert found.regions == [line for line in lines if line["kind"] == "region"]


def test_a_later_round_tells_what_was_mended(tmp_path: Path) -> None:
    first = RULES.explore(hasty, budget=1500)
    first.save(tmp_path / "map.json")
    for since in first, tmp_path / "map.json":
        second = RULES.explore(lambda it: 1.0 * (it["ctx.gap"] >= 1), budget=1500, since=since)
        changes = {it["change"] for it in second.changes if it["space"] == "input"}
        assert second.ok and changes == {"mended"} and second.summary["round"] == 2


def test_a_controller_with_memory_gets_its_steps_in_order() -> None:
    count = 0

    def tiring(batch: Batch) -> object:
        nonlocal count
        count = 1 if batch["reset"][0] else count + 1
        return float(count >= 3)

    assert RULES.explore(tiring, budget=600, batch=1).counterexamples[0]["steps"] == 3


def test_recordings_come_as_columns_with_the_latest_of_each_event(tmp_path: Path) -> None:
    scan = {"angle_min": -1, "angle_increment": 0.05, "range_min": 0, "range_max": 8}
    scans = [{"time": at / 10, "event": "scan", **scan, "ranges": [3] * 41} for at in range(9)]
    drive = write(tmp_path / "drive.jsonl", [{"time": 0, "event": "odom", "speed": 2}, *scans])

    def coarse(batch: Batch) -> object:
        assert batch["scan.ranges"].shape[1] == 41 and (batch["odom.speed"] == 2).all()
        return {"cmd.v": np.where(batch["scan.ranges"][:, ::10].min(axis=1) < 0.35, 0, 0.4)}

    found = LIDAR.explore(coarse, recordings=drive, vary="obstacle", steps=2, budget=400)
    example = found.counterexamples[0]
    assert "an obstacle" in example["words"]
    assert LIDAR.replay(write(tmp_path / "t.jsonl", example["trace"])).summary["blocked"] == 1


def test_nan_is_unpermissible_and_no_proposal_is_no_pass() -> None:
    assert not RULES.explore(lambda _: np.nan, budget=20).ok
    with pytest.warns(wai.WaiWarning, match="no action was judged"):
        assert not RULES.explore(lambda _: {"cmd": False, "cmd.v": 9}, budget=20).ok
    assert RULES.explore(lambda it: {"cmd": it["ctx.gap"] >= 1, "cmd.v": 9}, budget=200).ok


def test_an_exception_ends_the_search() -> None:
    calls = []

    def brittle(batch: Batch) -> object:
        calls.append(batch)
        return 1 / (5 - len(calls))

    with pytest.raises(ZeroDivisionError):
        RULES.explore(brittle)
    assert len(calls) == 5


@pytest.mark.parametrize(
    ("answer", "options", "words"),
    [
        (None, {}, "returned None"),
        (np.zeros(999), {}, "has 999 rows"),
        ({"cmd.speed": 1}, {}, "speed"),
        ({"cmd.v": "fast"}, {}, "unusable"),
        (0, {"budget": 0}, "budget is 0"),
        (0, {"period": 0}, "period must be"),
        (0, {"vary": "noise"}, "needs `recordings`"),
        (0, {"domains": {"ctx.gpa": (0, 1)}}, "not an input"),
        (0, {"since": "no-such-map.json"}, "cannot start from"),
    ],
)
def test_what_is_unusable_is_named(answer: object, options: dict[str, Any], words: str) -> None:
    with pytest.raises(wai.InputError, match=words):
        RULES.explore(lambda _: answer, **{"budget": 50, **options})


def test_a_frugal_search_finds_rare_failures_in_few_calls() -> None:
    rules = wai.compile("""
        event scene { x: [f64 in 0..1; 3] }
        action outcome { gap: f64 }
        hard rule apart: outcome.gap > 0
    """)
    # Each holds one scene in a thousand.
    centres = np.array([[0.2, 0.8], [0.7, 0.3]])

    def gaps(x: Any) -> Any:  # noqa: ANN401
        return np.linalg.norm(np.array(x)[..., None, :2] - centres, axis=-1) - 0.018

    found = rules.explore(lambda it: gaps(it["scene.x"]).min(axis=-1), frugal=True, budget=50)
    hit = {gaps(it["events"]["scene"]["x"]).argmin() for it in found.counterexamples}
    assert hit == {0, 1} and found.summary["calls"] == 50 and found.summary["pure"] == 0
