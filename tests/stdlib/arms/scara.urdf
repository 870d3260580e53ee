<?xml version="1.0"?>
<!-- A lift, a swing, a spindle with no ends, and two fingers on branches of their own. -->
<robot name="scara" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <material name="grey"><color rgba="0.5 0.5 0.5 1"/><texture/></material>
  <link name="world"/>
  <link name="column">
    <visual><geometry><mesh filename="package://scara/column.stl"/></geometry></visual>
  </link>
  <joint name="mount" type="fixed">
    <parent link="world"/><child link="column"/><origin xyz="0 0 0.1"/>
  </joint>
  <link name="carriage"/>
  <joint name="lift" type="prismatic">
    <parent link="column"/><child link="carriage"/><axis xyz="0 0 1"/>
    <limit lower="0" upper="0.5" velocity="0.25" effort="200"/>
  </joint>
  <link name="boom"/>
  <joint name="swing" type="revolute">
    <parent link="carriage"/><child link="boom"/><axis xyz="0 0 1"/>
    <limit lower="-2" upper="2" velocity="1" effort="40"/>
  </joint>
  <link name="hand"/>
  <joint name="spindle" type="continuous">
    <parent link="boom"/><child link="hand"/><origin xyz="1 0 0"/>
  </joint>
  <link name="left-finger"/>
  <joint name="grip" type="prismatic">
    <parent link="hand"/><child link="left-finger"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="0.04" velocity="0.1" effort="20"/>
  </joint>
  <link name="right-finger"/>
  <joint name="grip/right" type="prismatic">
    <parent link="hand"/><child link="right-finger"/><axis xyz="0 1 0"/>
    <limit lower="-0.04" upper="0" velocity="0.1" effort="20"/>
    <mimic joint="grip" multiplier="-1"/>
  </joint>
  <!-- <xacro:camera parent="${prefix}hand"/> -->
  <transmission name="swing_drive"><joint name="swing"/></transmission>
  <ros2_control name="scara" type="system"><joint name="lift"/></ros2_control>
</robot>
