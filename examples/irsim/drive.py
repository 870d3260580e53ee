"""Drives an ir-sim robot with a reckless controller over ROS 2, and counts its collisions.

python drive.py --no-gate
wai gate rules.wai --ros2 --sim-time &
python drive.py
"""

import argparse
import math
import random
import sys
import time
from pathlib import Path

import irsim
import rclpy
from geometry_msgs.msg import Twist, Vector3
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan

SCAN_FIELDS = ["angle_min", "angle_max", "angle_increment", "range_min", "range_max"]
PATIENCE_SECONDS = 60


class Robot:
    """The simulator as a node: it publishes /clock and /scan, and obeys /cmd_vel."""

    def __init__(self, command_topic: str, is_shown: bool) -> None:
        world = str(Path(__file__).with_name("world.yaml"))
        self.world = irsim.make(
            world, display=is_shown, disable_all_plot=not is_shown, log_level="ERROR"
        )
        self.node = rclpy.create_node("robot")
        self.clock = self.node.create_publisher(Clock, "/clock", 1)
        self.lidar = self.node.create_publisher(
            LaserScan, "scan", qos_profile_sensor_data
        )
        self.controller = self.node.create_publisher(Twist, command_topic, 10)
        self.commands: list[Twist] = []
        self.node.create_subscription(Twist, "cmd_vel", self.obey, 10)
        self.steps = 0

    def obey(self, command: Twist) -> None:
        self.commands.append(command)

    def exchange(self, wish: Twist) -> Twist:
        """Time stands still until a command has the wish's rate of turn, which the gate leaves."""
        now = Time(seconds=1 + self.steps * self.world.step_time)
        scan = self.world.get_lidar_scan()
        fields = {name: float(scan[name]) for name in SCAN_FIELDS}
        deadline = time.monotonic() + PATIENCE_SECONDS
        self.commands.clear()
        while time.monotonic() < deadline:
            self.clock.publish(Clock(clock=now.to_msg()))
            self.lidar.publish(
                LaserScan(ranges=list(map(float, scan["ranges"])), **fields)
            )
            self.controller.publish(wish)
            resend_at = time.monotonic() + 0.1
            while time.monotonic() < resend_at:
                rclpy.spin_once(self.node, timeout_sec=0.02)
                if self.commands and self.commands[-1].angular.z == wish.angular.z:
                    return self.commands[-1]
        sys.exit("No command comes on /cmd_vel. Is the gate running?")

    def step(self, command: Twist) -> bool:
        """Says whether the robot has hit something."""
        self.world.step([command.linear.x, command.angular.z])
        self.world.render()
        self.steps += 1
        return bool(self.world.robot.collision)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--no-gate", action="store_true", help="command the motors directly"
    )
    parser.add_argument("--steps", type=int, default=1200, help="of 50 ms each")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", action="store_true", help="draw the room")
    options = parser.parse_args()

    rclpy.init()
    robot = Robot("cmd_vel" if options.no_gate else "cmd_vel_raw", options.show)
    dice, turn, collisions, distance = random.Random(options.seed), 0.0, 0, 0.0
    for step in range(options.steps):
        # Full speed ahead, with a new rate of turn each second and never a look at the lidar.
        turn = dice.uniform(-1, 2) if step % 20 == 0 else math.nextafter(turn, 9)
        command = robot.exchange(Twist(linear=Vector3(x=2.0), angular=Vector3(z=turn)))
        distance += command.linear.x * robot.world.step_time
        if robot.step(command):
            collisions += 1
            robot.world.reset()
    print(f"{collisions} collisions in {distance:.0f} m")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
