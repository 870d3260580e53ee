"""Compare wai's frames with SciPy, its clouds with NumPy and its maps with Shapely.

Usage: check.py WAI [--seed S]
With WAI_RECORDINGS set, it also compares the recordings that have /tf.
"""

import argparse
import base64
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely  # type: ignore[import-untyped]
from numpy.random import Generator
from numpy.typing import NDArray
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import RigidTransform, Rotation  # type: ignore[import-untyped]

Json = dict[str, Any]
Floats = NDArray[np.float64]
# The numbers of one emitted event, or None where they are to be unknown.
Answer = list[float] | None

HERE = Path(__file__).parent
SECOND = 10**9
DATATYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]
FLOAT32 = 7
# As in cloud.wai and map.wai.
BOX = np.array([[0, -2, -1], [3, 2, 1.5]])
MOUNT = RigidTransform.from_components(
    [0.2, -0.1, 0.5], Rotation.from_euler("xyz", [0.3, -0.4, 1])
)
OUTLINE = np.array([[-0.3, -0.2], [0.5, -0.2], [0.1, 0], [0.5, 0.2], [-0.3, 0.2]])


@dataclass
class Tree:
    """For each child frame, its parent, how it lies there and until when that is fresh."""

    hops: dict[str, tuple[str, Any, float]] = field(default_factory=dict)

    def root(self, frame: str, now: int) -> tuple[str, Any]:
        if frame not in self.hops or self.hops[frame][2] < now:
            return frame, RigidTransform.identity()
        parent, own, _ = self.hops[frame]
        root, above = self.root(parent, now)
        return root, above * own

    def lookup(self, target: str, source: str, now: int) -> Answer:
        """Where the point (1, 2, 3) and the origin of `source` lie in `target`."""
        (top, a), (other, b) = self.root(target, now), self.root(source, now)
        moved = (a.inv() * b).apply([[1, 2, 3], [0, 0, 0]])
        return list(moved.ravel()) if top == other else None


def named(names: str, numbers: Any) -> Json:
    return dict(zip(names, map(float, numbers), strict=True))


def frames(dice: Generator) -> Iterator[Json | Answer]:
    """Thirty frames, whose hops come at random and whose parents change."""
    tree = Tree()
    for step in range(1, 1500):
        now, is_static, hops = step * SECOND // 100, dice.random() < 0.1, []
        children = range(1, 30, 3) if is_static else [n for n in range(30) if n % 3 > 1]
        for child in dice.choice(children, dice.integers(1, 3) * (step % 4 == 0)):
            parent = f"frame_number_{dice.integers(max(child - 4, 0), child)}"
            parent = parent if int(parent[13:]) % 3 else "frame_number_0"
            shift, turn = dice.uniform(-5, 5, 3), Rotation.random(rng=dice)
            name, own = (
                f"frame_number_{child}",
                RigidTransform.from_components(shift, turn),
            )
            tree.hops[name] = parent, own, np.inf if is_static else now + SECOND
            rotation = named("xyzw", turn.as_quat())
            transform = {"translation": named("xyz", shift), "rotation": rotation}
            hops.append(
                {
                    "header.frame_id": parent,
                    "child_frame_id": name,
                    "transform": transform,
                }
            )
        event = "tf_static" if is_static else "tf"
        yield {"time": step / 100, "event": event, "transforms": hops}
        target, source = (f"frame_number_{n}" for n in dice.integers(30, size=2))
        yield {"time": step / 100, "event": "ask", "target": target, "source": source}
        yield tree.lookup(target, source, now)


def summed_up(points: Floats) -> Answer:
    """What cloud.wai emits."""
    finite = points[np.isfinite(points).all(1) & points.any(1)]
    if len(finite) < max(0.3 * len(points), 1):
        return None
    moved = MOUNT.apply(finite)
    inside = ((moved > BOX[0]) & (moved < BOX[1])).all(1)
    return [len(finite), inside.sum(), *finite.min(0), finite[:, 2].max()]


def clouds(dice: Generator) -> Iterator[Json | Answer]:
    for step in range(300):
        height, width = map(int, (dice.integers(1, 5), dice.integers(40)))
        is_big, is_plain = dice.random() < 0.3, dice.random() < 0.5
        table: list[Json] = []
        formats, point_step = [], 0
        for name in dice.permutation(["x", "y", "z", "intensity"]).tolist():
            datatype = FLOAT32 if is_plain else int(dice.integers(1, 9))
            offset = point_step + int(dice.choice([0, 0, 1, 4]))
            table.append({"name": name, "offset": offset, "datatype": datatype})
            formats.append(np.dtype("<>"[is_big] + DATATYPES[datatype - 1]))
            point_step = offset + formats[-1].itemsize
        point_step += int(dice.choice([0, 3]))
        row_step = width * point_step + int(dice.choice([0, 0, 5]))
        names, offsets = ([it[key] for it in table] for key in ("name", "offset"))
        layout = np.dtype(
            {
                "names": names,
                "offsets": offsets,
                "formats": formats,
                "itemsize": point_step,
            }
        )
        data, lost = (
            bytearray(dice.bytes(height * row_step)),
            dice.choice([0, 0.1, 0.4]),
        )
        cloud = np.ndarray((height, width), layout, data, 0, (row_step, point_step))
        for name, kind in zip(names, formats, strict=True):
            values = dice.uniform(0 if kind.kind == "u" else -4, 4, cloud.shape)
            if kind.kind == "f":
                values[dice.random(cloud.shape) < lost] = dice.choice([np.nan, np.inf])
            cloud[name] = values
        points = np.stack([cloud[name].ravel().astype(float) for name in "xyz"], 1)
        is_cut = dice.random() < 0.05
        kept = (
            data[: (height - 1) * row_step + width * point_step - 1] if is_cut else data
        )
        yield {
            "time": step,
            "event": "cloud",
            "height": height,
            "width": width,
            "fields": [table[at] for at in dice.permutation(4)],
            "is_bigendian": is_big,
            "point_step": point_step,
            "row_step": row_step,
            "data": base64.b64encode(kept).decode() if step % 2 else list(kept),
        }
        yield None if is_cut else summed_up(points)


def on_floor(x: float, y: float, yaw: float, spots: Any) -> Any:
    turn = Rotation.from_euler("z", yaw).as_matrix()[:2, :2]
    return spots @ turn.T + [x, y]


def maps(dice: Generator) -> Iterator[Json | Answer]:
    for step in range(20):
        size, shape = float(dice.choice([0.125, 0.25, 1])), dice.integers(8, 30, 2)
        cells = dice.choice(
            [0, 49, 50, 100, -1], shape, p=[0.9, 0.07, 0.01, 0.01, 0.01]
        )
        x, y, yaw = dice.uniform(-3, 3, 3)
        orientation = named("xyzw", Rotation.from_euler("z", yaw).as_quat())
        origin = {"position": named("xyz", [x, y, 0]), "orientation": orientation}
        info = {"height": int(shape[0]), "width": int(shape[1]), "resolution": size}
        grid = {"info": info | {"origin": origin}, "data": cells.ravel().tolist()}
        yield {"time": step, "event": "mask"} | grid
        rows, columns = np.nonzero((cells >= 0) & (cells < 50))
        squares = shapely.box(
            *(size * it for it in (columns, rows, columns + 1, rows + 1))
        )
        free = shapely.transform(
            shapely.union_all(squares), partial(on_floor, x, y, yaw)
        )
        for _ in range(60):
            place = on_floor(x, y, yaw, dice.uniform(-0.1, 1.1, 2) * shape[::-1] * size)
            heading, point = dice.uniform(-4, 4), shapely.Point(place)
            yield {"time": step, "event": "robot", "yaw": heading} | named("xy", place)
            outline = shapely.Polygon(on_floor(place[0], place[1], heading, OUTLINE))
            is_free = free.contains(point)
            is_near = not is_free or free.boundary.distance(point) < 0.4
            yield [not is_free, is_near, not free.contains(outline)]


def messages(bag: Path, *topics: str) -> Iterator[tuple[str, int, Any]]:
    with AnyReader(
        [bag], default_typestore=get_typestore(Stores.ROS2_HUMBLE)
    ) as reader:
        wanted = [it for it in reader.connections if it.topic in topics]
        for connection, time, data in reader.messages(wanted):
            yield connection.topic, time, reader.deserialize(data, connection.msgtype)


def recorded_frames(bag: Path, target: str, source: str) -> Iterator[Answer]:
    tree = Tree()
    for topic, now, message in messages(bag, "/tf", "/tf_static"):
        for hop in message.transforms:
            shift, q = hop.transform.translation, hop.transform.rotation
            turn = Rotation.from_quat([q.x, q.y, q.z, q.w])
            own = RigidTransform.from_components([shift.x, shift.y, shift.z], turn)
            until = now + SECOND if topic == "/tf" else np.inf
            tree.hops[hop.child_frame_id] = hop.header.frame_id, own, until
        if topic == "/tf":
            yield tree.lookup(target, source, now)


def recorded_clouds(bag: Path, topic: str) -> Iterator[Answer]:
    for _, _, cloud in messages(bag, topic):
        assert cloud.height == 1 and not cloud.is_bigendian
        table = {
            it.name: (DATATYPES[it.datatype - 1], it.offset) for it in cloud.fields
        }
        columns = [
            np.ndarray(
                cloud.width, table[it][0], cloud.data, table[it][1], cloud.point_step
            )
            for it in ("xyz" if cloud.width else "")
        ]
        yield summed_up(np.array(columns, float).T.reshape(-1, 3))


def compare(title: str, command: list[Any], answers: list[Answer]) -> None:
    done = subprocess.run(
        [*command, "--format", "json"], capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode()
    lines = map(json.loads, done.stdout.splitlines())
    emitted = [line for line in lines if line["kind"] == "emit"]
    for line, answer in zip(emitted, answers, strict=True):
        found = list(line["values"].values())
        if answer is None:
            assert set(found) == {None}, (title, line)
        else:
            assert None not in found, (title, line, answer)
            assert np.allclose(found, answer, 1e-9, 1e-9), (title, line, answer)
    unknown = answers.count(None)
    assert unknown < 0.9 * len(answers), title
    print(f"{title}: {len(answers)} answers agree, {unknown} of them unknown")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wai")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    def run(rules: str, *more: str | Path) -> list[Any]:
        return [options.wai, "run", HERE / f"{rules}.wai", *more]

    for rules, cases in ("tf", frames), ("cloud", clouds), ("map", maps):
        items = list(cases(np.random.default_rng(options.seed)))
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as trace:
            lines = (json.dumps(it) for it in items if isinstance(it, dict))
            print(*lines, sep="\n", file=trace, flush=True)
            answers = [it for it in items if not isinstance(it, dict)]
            compare(rules, run(rules, trace.name), answers)

    if not (folder := os.environ.get("WAI_RECORDINGS")):
        print("WAI_RECORDINGS is not set: no recording has been compared.")
        return
    for name, target, source in [
        ("tb3-walker-a", "odom", "base_scan"),
        ("tb3-walker-a", "wheel_left_link", "odom"),
        ("neato-fsm", "odom", "base_laser_link"),
        ("neato-obstacle", "base_laser_link", "odom"),
    ]:
        bag, pair = Path(folder, name), [f'TARGET="{target}"', f'SOURCE="{source}"']
        command = run("recorded_tf", bag, "--set", pair[0], "--set", pair[1])
        answers = list(recorded_frames(bag, target, source))
        compare(f"{name}, {source} in {target}", command, answers)
    for name in "neato-fsm", "neato-obstacle":
        bag, topic = Path(folder, name), "/projected_stable_scan"
        command = run("cloud", bag, "--remap", f"cloud:={topic}")
        compare(f"{name}, {topic}", command, list(recorded_clouds(bag, topic)))


if __name__ == "__main__":
    main()
