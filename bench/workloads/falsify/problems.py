"""Scenarios for controllers that others wrote: `highway-env`'s driver and `ir-sim`'s behaviours.

Each simulates one scene, and gives the least gap to anybody else. It ends at the first contact.
"""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import irsim
import numpy as np
import shapely
import yaml
from highway_env.road.road import Road, RoadNetwork
from highway_env.vehicle.behavior import IDMVehicle
from highway_env.vehicle.controller import ControlledVehicle
from highway_env.vehicle.kinematics import Vehicle

# A scene fails if the gap is no more than this many metres.
CONTACT = 0.01
STEP = 0.2


@dataclass(frozen=True, order=True)
class Approach:
    """The nearest of a scene. Failures are distinct if they differ in `kind`."""

    gap: float
    # Who it was, on which of four sides, and in which second.
    kind: tuple[int, int, int]


@dataclass(frozen=True)
class Problem:
    ranges: list[tuple[float, float]]
    simulate: Callable[[Sequence[float]], Approach]


def approach(gap: float, other: int, offset: Any, heading: float, time: float) -> Approach:  # noqa: ANN401
    side = round((math.atan2(offset[1], offset[0]) - heading) / (math.pi / 2)) % 4
    return Approach(float(gap), (other, side, int(time)))


def drive(road: Road, script: Callable[[float], None]) -> Approach:
    """The first vehicle is the driver under test, and the script steers the others."""
    (ego, *others), nearest = road.vehicles, Approach(math.inf, (0, 0, 0))
    for vehicle in road.vehicles:
        vehicle.check_collisions = False
    for step in range(30):
        script(step * STEP)
        ego.act()
        road.step(STEP)
        own, *theirs = shapely.polygons([it.polygon() for it in road.vehicles])
        gaps = shapely.distance(own, theirs)
        at = int(gaps.argmin())
        offset = (others[at].position - ego.position) / (ego.LENGTH, ego.WIDTH)
        nearest = min(nearest, approach(gaps[at], at, offset, 0, step * STEP))
        if nearest.gap <= CONTACT:
            break
    return nearest


def highway(lanes: int, speed: float) -> Road:
    road = Road(RoadNetwork.straight_road_network(lanes), np_random=np.random.default_rng(0))
    road.vehicles.append(IDMVehicle(road, [100, 4], speed=speed, target_speed=30, timer=0.5))
    return road


def cut_in(scene: Sequence[float]) -> Approach:
    """A car on each side moves into the driver's lane."""
    road, cars = highway(3, scene[0]), [scene[1:4], scene[4:7]]
    for lane, (ahead, speed, _) in zip((0, 2), cars, strict=True):
        road.vehicles.append(ControlledVehicle(road, [100 + ahead, 4 * lane], speed=speed))

    def script(time: float) -> None:
        for car, (_, _, start) in zip(road.vehicles[1:], cars, strict=True):
            if time >= start:
                car.target_lane_index = ("0", "1", 1)
            car.act()

    return drive(road, script)


def braking(scene: Sequence[float]) -> Approach:
    """The car ahead brakes, and one in the other lane keeps to its own acceleration."""
    speed, ahead, start, brake, beside, other_speed, push = scene
    road = highway(2, speed)
    leader = Vehicle(road, [100 + ahead, 4], speed=speed)
    other = Vehicle(road, [100 + beside, 0], speed=other_speed)
    # MOBIL takes a car with no target speed for one that would brake hard, and keeps its lane.
    leader.target_speed, other.target_speed = speed, other_speed
    road.vehicles += [leader, other]

    def script(time: float) -> None:
        slowing = min(brake, leader.speed / STEP) if time >= start else 0
        leader.act({"steering": 0, "acceleration": -slowing})
        other.act({"steering": 0, "acceleration": push})

    return drive(road, script)


@cache
def room(kinematics: str, behaviour: str) -> Any:  # noqa: ANN401
    """A robot on its way from (1, 5) to (9, 5), and two people whom a scene moves."""
    robot = {
        "kinematics": {"name": kinematics},
        "shape": {"name": "circle", "radius": 0.2},
        "state": [1, 5, 0],
        "goal": [9, 5, 0],
        "behavior": {"name": behaviour},
    }
    person = {
        "kinematics": {"name": "omni"},
        "shape": {"name": "circle", "radius": 0.2},
        "behavior": {"name": "dash"},
        "vel_max": [1.0, 1.0],
    }
    world = {
        "world": {"width": 10, "height": 10, "step_time": STEP, "collision_mode": "unobstructed"},
        "robot": robot,
        "obstacle": [{**person, "state": [5, y, 0]} for y in (1, 9)],
    }
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        yaml.safe_dump(world, file)
        return irsim.make(file.name, display=False, disable_all_plot=True, log_level="ERROR")


def crossing(kinematics: str, behaviour: str, scene: Sequence[float]) -> Approach:
    """Two people walk straight on, one from each side, and heed nobody."""
    world, nearest = room(kinematics, behaviour), Approach(math.inf, (0, 0, 0))
    world.reset()
    robot, people = world.robot, world.obstacle_list
    for side, person, (x, aside, slant, speed) in zip(
        (-1, 1), people, (scene[:4], scene[4:]), strict=True
    ):
        place, way = np.array([x, 5 + side * aside]), np.array([slant, -side])
        person.set_state([*place, 0])
        person.set_goal([*(place + 20 * way), 0])
        person.vel_max[:] = speed
    for step in range(30):
        world.step()
        for at, person in enumerate(people):
            offset = (person.state - robot.state)[:2, 0]
            gap = math.hypot(*offset) - robot.radius - person.radius
            nearest = min(nearest, approach(gap, at, offset, robot.state[2, 0], step * STEP))
        if nearest.gap <= CONTACT:
            break
    return nearest


CAR = [(15.0, 80.0), (22.0, 32.0), (0.0, 4.0)]
PERSON = [(2.0, 8.0), (1.5, 4.5), (-1.0, 1.0), (0.2, 1.0)]
PROBLEMS = {
    "`highway-env`, IDM and MOBIL: cut-ins": Problem([(20, 30), *CAR, *CAR], cut_in),
    "`highway-env`, IDM and MOBIL: braking": Problem(
        [(20, 30), (15, 70), (0, 3), (2, 9), (-70, 30), (18, 32), (-2, 2)], braking
    ),
    "`ir-sim`, RVO on wheels: crossing": Problem(PERSON * 2, partial(crossing, "diff", "rvo")),
    "`ir-sim`, social forces: crossing": Problem(PERSON * 2, partial(crossing, "omni", "sfm")),
}
