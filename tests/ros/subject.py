"""A lidar driver that knows nothing of wai: python subject.py MANNER [--ros-args ...]

It looks at every tenth beam, so it misses thin poles, unless its manner is `careful`.
"""

import os
import sys
import time

import rclpy
from geometry_msgs.msg import Twist, Vector3
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool

manner = sys.argv[1]
rclpy.init(domain_id=int(os.environ["OWN_DOMAIN"]) if manner == "wilful" else None)
node = rclpy.create_node("driver")
motors = node.create_publisher(Twist, "cmd_vel", 10)
latest, heard = None, 0


def command():
    if latest is None:
        return
    beams = latest.ranges if manner in ("careful", "timer") else latest.ranges[::10]
    age = node.get_clock().now() - rclpy.time.Time.from_msg(latest.header.stamp)
    is_stale = manner == "timer" and not 0 <= age.nanoseconds <= 300e6
    is_close = min(beams) < 0.35
    if is_close and manner == "brittle":
        sys.exit("cannot cope")
    while is_close and manner == "stubborn":
        pass
    if manner == "twice":
        motors.publish(Twist(linear=Vector3(x=9.0)))
    speed = 9.0 if is_stale or manner == "ageing" and heard > 2 else 0.4
    motors.publish(Twist(linear=Vector3(x=0.0 if is_close else speed)))


def hear(scan):
    global latest, heard
    latest, heard = scan, heard + 1
    if manner == "drowsy" and heard > 5:
        time.sleep(1000)
    if manner not in ("timer", "wilful"):
        command()


node.create_subscription(LaserScan, "scan", hear, qos_profile_sensor_data)
if manner == "careful":
    node.create_subscription(Bool, "pause", print, 1)
if manner == "timer":
    node.create_timer(0.05, command)
if manner == "wilful":
    node.create_timer(0.05, lambda: motors.publish(Twist(linear=Vector3(x=1.0))))
try:
    rclpy.spin(node)
except KeyboardInterrupt:
    pass
