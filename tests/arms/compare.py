"""Compare kinematics from a URDF with MuJoCo's, and trajectories with splines solved by NumPy.

Usage: compare.py WAI [--robots N] [--seed S]
"""

import argparse
import json
import random
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco  # type: ignore[import-untyped]
import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Line = dict[str, Any]

UR5E = Path(__file__).parents[2] / "examples/cobot/ur5e.urdf"
DERIVATIVES = ["positions", "velocities", "accelerations"]
DECLARATIONS = """
use std.arm.height
use std.ros.geometry_msgs.{LinearVelocity, Transform}
use std.ros.sensor_msgs.JointState
use std.ros.trajectory_msgs.JointTrajectory
use robot
event joints: JointState
"""


@dataclass
class Robot:
    urdf: str
    links: list[str]
    driven: list[str]
    # Each joint that mimics another, with its leader, multiplier and offset.
    mimics: dict[str, tuple[str, float, float]]

    def __post_init__(self) -> None:
        # MuJoCo wants a mass on each link, and would merge those that are fixed.
        mass = '<mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
        text = self.urdf.replace(
            "</robot>", '<mujoco><compiler fusestatic="false"/></mujoco></robot>'
        )
        for link in self.links:
            tag = f'<link name="{link}"'
            text = text.replace(f"{tag}/>", f"{tag}><inertial>{mass}</inertial></link>")
        self.model = mujoco.MjModel.from_xml_string(text)
        self.data = mujoco.MjData(self.model)

    def move(self, positions: Floats, velocities: Floats) -> None:
        states = dict(
            zip(self.driven, zip(positions, velocities, strict=True), strict=True)
        )
        for name, (leader, times, offset) in self.mimics.items():
            states[name] = (
                times * states[leader][0] + offset,
                times * states[leader][1],
            )
        for name, (position, velocity) in states.items():
            self.data.joint(name).qpos, self.data.joint(name).qvel = position, velocity
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)

    def link(self, name: str) -> tuple[Floats, Floats, Floats]:
        """Its position, its quaternion with w first, and its velocity."""
        body, jacobian = self.data.body(name), np.zeros((3, self.model.nv))
        mujoco.mj_jacBody(self.model, self.data, jacobian, None, body.id)
        return body.xpos.copy(), body.xquat.copy(), jacobian @ self.data.qvel


def ur5e() -> Robot:
    links = [
        "base",
        "shoulder",
        "upper_arm",
        "forearm",
        "wrist_1",
        "wrist_2",
        "wrist_3",
    ]
    joints = ["shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"]
    names = [f"{link}_link" for link in links] + ["tool"]
    return Robot(UR5E.read_text(), names, [f"{joint}_joint" for joint in joints], {})


def random_robot(rng: random.Random) -> Robot:
    """A tree with every kind of joint, on skewed axes, whose file lists it in any order."""

    def triple(size: float) -> str:
        return " ".join(str(rng.uniform(-size, size)) for _ in range(3))

    kinds = [
        "revolute",
        "revolute",
        "prismatic",
        "prismatic",
        "continuous",
        "fixed",
        "fixed",
    ]
    rng.shuffle(kinds)
    kinds += ["revolute", "prismatic"]
    parts, driven = ['<link name="l0"/>'], list[str]()
    mimics: dict[str, tuple[str, float, float]] = {}
    for at, kind in enumerate(kinds, 1):
        name, mimic = f"j{at}", ""
        if at > len(kinds) - 2:
            leader = rng.choice(list(mimics) or driven)
            _, times, offset = mimics[name] = (
                leader,
                rng.uniform(-1, 1),
                rng.uniform(-1, 1),
            )
            mimic = f'<mimic joint="{leader}" multiplier="{times}" offset="{offset}"/>'
        elif kind != "fixed":
            driven.append(name)
        parts.append(f'<link name="l{at}"/>')
        parts.append(
            f'<joint name="{name}" type="{kind}"><child link="l{at}"/>'
            f'<parent link="l{max(at - rng.choice([1, 1, 1, 2]), 0)}"/>{mimic}'
            f'<origin xyz="{triple(0.3)}" rpy="{triple(3)}"/><axis xyz="{triple(2)}"/>'
            '<limit lower="-9" upper="9" velocity="9" effort="9"/></joint>'
        )
    rng.shuffle(parts)
    links = [f"l{at}" for at in range(len(kinds) + 1)]
    return Robot(f'<robot name="r">{"".join(parts)}</robot>', links, driven, mimics)


def run(wai: str, robot: Robot, rules: str, trace: list[Line]) -> list[Line]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "robot.urdf").write_text(robot.urdf)
        (folder / "rules.wai").write_text(DECLARATIONS + rules)
        (folder / "trace.jsonl").write_text(
            "".join(json.dumps(line) + "\n" for line in trace)
        )
        command: list[str | Path] = [
            Path(wai).resolve(),
            "run",
            "rules.wai",
            "trace.jsonl",
            "--format",
            "json",
        ]
        ran = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=False
        )
    assert ran.returncode < 2, ran.stdout + ran.stderr
    return [json.loads(line) for line in ran.stdout.splitlines()]


def emitted(lines: list[Line], event: str) -> list[Line]:
    return [
        line["values"]
        for line in lines
        if line["kind"] == "emit" and line["event"] == event
    ]


def draw(rng: random.Random, robot: Robot, size: float) -> Floats:
    return np.array([rng.uniform(-size, size) for _ in robot.driven])


def joint_state(
    rng: random.Random, robot: Robot, time: float, state: list[Floats]
) -> Line:
    order = rng.sample(range(len(robot.driven)), len(robot.driven))
    position, velocity = (values[order].tolist() for values in state[:2])
    line = {
        "name": [robot.driven[at] for at in order],
        "position": position,
        "velocity": velocity,
    }
    return {"time_s": time, "event": "joints", **line}


def compare_kinematics(wai: str, rng: random.Random, robot: Robot) -> float:
    """The largest difference in any link's position, quaternion or velocity."""
    rules = "event link { pose: Transform, velocity: LinearVelocity }\n"
    rules += "let arm = robot.at(joints)\n"
    for at, link in enumerate(robot.links):
        fields = f"pose: arm.link.{link}, velocity: arm.link.{link}.velocity"
        rules += f"rule r{at} priority {at} on joints: emit link {{ {fields} }}\n"
    states = [[draw(rng, robot, 3), draw(rng, robot, 2)] for _ in range(20)]
    trace = [joint_state(rng, robot, at, state) for at, state in enumerate(states)]
    found, worst = iter(emitted(run(wai, robot, rules, trace), "link")), 0.0
    for state in states:
        robot.move(*state)
        for link in robot.links:
            ours, (position, rotation, velocity) = next(found), robot.link(link)
            quaternion = np.array([ours["pose"]["rotation"][axis] for axis in "wxyz"])
            differences = [
                position - [ours["pose"]["translation"][axis] for axis in "xyz"],
                rotation - quaternion * np.sign(quaternion @ rotation),
                velocity - [ours["velocity"][axis] for axis in "xyz"],
            ]
            worst = max(worst, *(float(np.abs(each).max()) for each in differences))
    assert worst < 1e-9, f"{worst} in {robot.urdf}"
    return worst


@dataclass
class Plan:
    """Each point's time, and the derivatives that it gives."""

    times: list[float]
    states: list[list[Floats]]

    def at(self, time: float) -> list[Floats]:
        """The positions and velocities of the polynomial that meets both ends of the stretch."""
        end = int(np.clip(np.searchsorted(self.times, time), 1, len(self.times) - 1))
        ends, start = self.states[end - 1 : end + 1], self.times[end - 1]
        orders = range(min(map(len, ends)))
        basis = [Polynomial.basis(power) for power in range(2 * len(orders))]

        def row(order: int, when: float) -> list[float]:
            return [float(each.deriv(order)(when - start)) for each in basis]

        rows = [
            row(order, when)
            for when in self.times[end - 1 : end + 1]
            for order in orders
        ]
        given = [state[order] for state in ends for order in orders]
        coefficients = np.linalg.solve(rows, given)
        return [row(order, time) @ coefficients for order in (0, 1)]

    def line(self, rng: random.Random, robot: Robot, time: float) -> Line:
        order, points = rng.sample(range(len(robot.driven)), len(robot.driven)), []
        for due, state in zip(self.times, self.states, strict=True):
            point: Line = {name: [] for name in [*DERIVATIVES, "effort"]}
            point |= {
                name: it[order].tolist()
                for name, it in zip(DERIVATIVES, state, strict=False)
            }
            seconds, nanoseconds = divmod(round(due * 1e9), 10**9)
            points.append(
                point | {"time_from_start": {"sec": seconds, "nanosec": nanoseconds}}
            )
        header = {"stamp": {"sec": 0, "nanosec": 0}, "frame_id": ""}
        fields = {"joint_names": [robot.driven[at] for at in order], "points": points}
        return {"time_s": time, "event": "plan", "header": header, **fields}


def random_plan(rng: random.Random, robot: Robot, orders: list[int]) -> Plan:
    times = np.cumsum([0] + [rng.randint(4, 12) / 8 for _ in orders[1:]]).tolist()
    return Plan(
        times, [[draw(rng, robot, 0.7) for _ in range(order)] for order in orders]
    )


def compare_bounds(wai: str, rng: random.Random, robot: Robot) -> Floats:
    """How much the bounds on the last link's height and speed leave to spare, at most."""
    link = robot.links[-1]
    rules = f"""
        event plan: JointTrajectory
        event bounds {{ height: f64<m>, speed: f64<m/s> }}
        let course = robot.along(plan, joints)
        rule measure on plan: emit bounds {{
          height: min(height(arm.link.{link}) for arm in course),
          speed: max(arm.link.{link}.speed for arm in course)
        }}"""
    shapes = [[1, 1, 1], [2, 2, 2], [3, 3, 3], [3, 2, 1, 3, 3], [2, 2]]
    plans, trace = [random_plan(rng, robot, orders) for orders in shapes], []
    for at, plan in enumerate(plans):
        # With its first point left out, the last leads in from the measured state.
        sent = Plan(plan.times[1:], plan.states[1:]) if plan is plans[-1] else plan
        trace += [joint_state(rng, robot, at, plan.at(0)), sent.line(rng, robot, at)]
    spare = np.zeros(2)
    for plan, bounds in zip(
        plans, emitted(run(wai, robot, rules, trace), "bounds"), strict=True
    ):
        height, speed = np.inf, 0.0
        for time in np.linspace(0, plan.times[-1], 150):
            robot.move(*plan.at(time))
            position, _, velocity = robot.link(link)
            height, speed = (
                min(height, position[2]),
                max(speed, float(np.linalg.norm(velocity))),
            )
        assert bounds["height"] <= height + 1e-9, (bounds, height, plan)
        assert bounds["speed"] >= speed - 1e-9, (bounds, speed, plan)
        if plan is not plans[-1]:
            spare = np.maximum(
                spare, [height - bounds["height"], bounds["speed"] / speed - 1]
            )
    assert (spare < [0.06, 0.25]).all(), spare
    return spare


def compare_retiming(wai: str, rng: random.Random, robot: Robot) -> None:
    """A trajectory that is slowed twice on its way keeps to its curve."""
    rules = """
        event dial { share: f64 }
        action plan: JointTrajectory
          fallback { joint_names: ["j"], points: [{ positions: [0 rad] }] }
        rule slow: scale plan by dial.share"""
    for orders in [[1] * 5, [2] * 5, [3] * 5, [3, 2, 1, 3, 3]]:
        plan, dials = (
            random_plan(rng, robot, orders),
            [(0, 0.8), (0.75, 0.5), (2.25, 0.125)],
        )
        trace = [
            {"time_s": time, "event": "dial", "share": share} for time, share in dials
        ]
        trace.insert(1, plan.line(rng, robot, 0))
        released = [
            line["released"]
            for line in run(wai, robot, rules, trace)
            if "action" in line
        ]
        for sent, start, (_, share) in zip(
            released, [0, 0.6, 1.35], dials, strict=True
        ):
            order = [sent["joint_names"].index(name) for name in robot.driven]
            dues = [point["time_from_start"] for point in sent["points"]]
            states = [
                [np.array(point[name])[order] for name in DERIVATIVES if point[name]]
                for point in sent["points"]
            ]
            rest = Plan([due["sec"] + due["nanosec"] / 1e9 for due in dues], states)
            assert abs(start + rest.times[-1] * share - plan.times[-1]) < 1e-8
            for time in np.linspace(0, rest.times[-1], 9):
                assert np.allclose(
                    rest.at(time)[0], plan.at(start + time * share)[0], atol=1e-6
                )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("wai")
    parser.add_argument("--robots", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    for robot in [ur5e(), *(random_robot(rng) for _ in range(arguments.robots))]:
        difference = compare_kinematics(arguments.wai, rng, robot)
        height, speed = compare_bounds(arguments.wai, rng, robot)
        print(
            f"links within {difference:.0e}; bounds spare {height:.3f} m and {speed:.0%}"
        )
    compare_retiming(arguments.wai, rng, ur5e())


if __name__ == "__main__":
    main()
