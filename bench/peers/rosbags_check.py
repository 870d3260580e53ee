"""The recording workload's rules with rosbags and NumPy. Usage: rosbags_check.py RECORDING

Prints how many commands are efficient, inefficient and unpermissible.
"""

import math
import sys
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

STALE_NANOSECONDS = 500_000_000

is_ros1 = sys.argv[1].endswith(".bag")
store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
decode = store.deserialize_ros1 if is_ros1 else store.deserialize_cdr
reader: Any = (rosbag1 if is_ros1 else rosbag2).Reader(sys.argv[1])
classes = [0, 0, 0]
nearest, scanned = math.nan, 0
with reader:
    wanted = [each for each in reader.connections if each.topic in ("/scan", "/cmd_vel")]
    for connection, time, data in reader.messages(wanted):
        message: Any = decode(data, connection.msgtype)
        if connection.topic == "/scan":
            ranges = message.ranges
            valid = ranges[(ranges > message.range_min) | (ranges < 0)]
            nearest, scanned = float(np.min(valid)) if valid.size else math.nan, time
            continue
        speed = message.linear.x
        is_clear = time - scanned <= STALE_NANOSECONDS and nearest >= 0.5
        if (is_clear or speed <= 0) and abs(speed) <= 0.5:
            classes[abs(message.angular.z) > 0.25] += 1
        else:
            classes[2] += 1
print(*classes)
