"""Starts the gate as a ROS 2 node, and again whenever it ends.

ros2 launch /usr/share/wai/gate.launch.py rules:=rules.wai params_file:=robot.yaml
"""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

# Each with its default and its description.
ARGUMENTS = {
    "rules": (None, "the rule file"),
    "params_file": ("", "a YAML file that sets the rules' constants"),
    "namespace": ("", "of the node and of relative topics"),
    "use_sim_time": ("false", "whether time passes only as /clock says"),
}


def gate(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    ros_arguments = ["-p", f"use_sim_time:={given['use_sim_time']}"]
    if given["params_file"]:
        ros_arguments += ["--params-file", given["params_file"]]
    node = Node(
        executable="wai",
        arguments=["gate", given["rules"], "--ros2"],
        ros_arguments=ros_arguments,
        name="wai_gate",
        namespace=given["namespace"] or None,
        output="screen",
        respawn=True,
        respawn_delay=1.0,
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=gate)])
