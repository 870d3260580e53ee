"""The formats workload's flight rules with pyulog and NumPy. Usage: pyulog_check.py LOG

Prints how often `ceiling`, `descent` and `reserve` are violated.
"""

import sys

import numpy as np
from pyulog import ULog

log = ULog(sys.argv[1], ["vehicle_local_position", "battery_status"])
position = log.get_dataset("vehicle_local_position").data
battery = log.get_dataset("battery_status").data
print(
    *map(np.count_nonzero, (position["z"] < -120, position["vz"] > 3, battery["remaining"] < 0.25))
)
