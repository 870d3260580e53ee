"""The recording workload's rules with rosbags and NumPy. Usage: rosbags_check.py RECORDING

Prints how many commands are efficient, inefficient and unpermissible.
"""

import math
import sys
from typing import Any

import numpy as np
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

STALE_NANOSECONDS = 500_000_000

decode = get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr
classes = [0, 0, 0]
nearest, scanned = math.nan, 0
with Reader(sys.argv[1]) as reader:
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
