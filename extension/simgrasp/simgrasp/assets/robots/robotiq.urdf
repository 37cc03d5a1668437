<?xml version="1.0"?>
<!-- A stand-in, from primitives, for the Robotiq 2F-85, with the real one's linkage, limits, pads and masses.
     The fingers point along z and close along x. One joint is driven, and five mimic it. -->
<robot name="robotiq">
  <material name="black"><color rgba="0.05 0.05 0.05 1"/></material>
  <material name="steel"><color rgba="0.75 0.75 0.75 1"/></material>

  <link name="palm">
    <inertial>
      <origin xyz="0 0 0.0323"/><mass value="0.663"/>
      <inertia ixx="0.00052" iyy="0.00059" izz="0.00039" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.02"/><geometry><cylinder radius="0.0375" length="0.04"/></geometry><material name="black"/></visual>
    <visual><origin xyz="0 0 0.056"/><geometry><box size="0.075 0.058 0.036"/></geometry><material name="black"/></visual>
    <collision><origin xyz="0 0 0.02"/><geometry><cylinder radius="0.0375" length="0.04"/></geometry></collision>
    <collision><origin xyz="0 0 0.056"/><geometry><box size="0.075 0.058 0.036"/></geometry></collision>
  </link>

  <link name="left_knuckle">
    <inertial>
      <origin xyz="0.029 0 0.011"/><mass value="0.0565"/>
      <inertia ixx="1.8e-05" iyy="1.9e-05" izz="1.2e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.016 0 -0.002" rpy="0 0.12 0"/><geometry><box size="0.04 0.016 0.014"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="0.0345 0 0.0198" rpy="0 0.12 0"/><geometry><box size="0.015 0.027 0.058"/></geometry><material name="black"/></visual>
    <collision><origin xyz="0.016 0 -0.002" rpy="0 0.12 0"/><geometry><box size="0.04 0.016 0.014"/></geometry></collision>
    <collision><origin xyz="0.0345 0 0.0198" rpy="0 0.12 0"/><geometry><box size="0.015 0.027 0.058"/></geometry></collision>
  </link>
  <joint name="left_knuckle_joint" type="revolute">
    <parent link="palm"/><child link="left_knuckle"/>
    <origin xyz="0.0306011 0 0.0549045" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/><limit lower="0" upper="0.8" effort="50" velocity="0.5"/>
  </joint>
  <link name="left_inner_knuckle">
    <inertial>
      <origin xyz="0.019 0 0.0225"/><mass value="0.0297"/>
      <inertia ixx="9.6e-06" iyy="8.7e-06" izz="8.2e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.0186 0 0.0217" rpy="0 0.708 0"/><geometry><box size="0.012 0.035 0.066"/></geometry><material name="black"/></visual>
    <collision><origin xyz="0.0186 0 0.0217" rpy="0 0.708 0"/><geometry><box size="0.012 0.035 0.066"/></geometry></collision>
  </link>
  <joint name="left_inner_knuckle_joint" type="revolute">
    <parent link="palm"/><child link="left_inner_knuckle"/>
    <origin xyz="0.0127 0 0.06142" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/><limit lower="0" upper="0.8" effort="50" velocity="0.5"/>
    <mimic joint="left_knuckle_joint" multiplier="1"/>
  </joint>
  <link name="left_fingertip">
    <inertial>
      <origin xyz="-0.0146 0 0.0165"/><mass value="0.0427"/>
      <inertia ixx="1.05e-05" iyy="1.2e-05" izz="4.2e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="-0.008 0 0.004"/><geometry><box size="0.026 0.027 0.018"/></geometry><material name="black"/></visual>
    <visual><origin xyz="-0.0218 0 0.032"/><geometry><box size="0.007 0.022 0.038"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="-0.008 0 0.004"/><geometry><box size="0.026 0.027 0.018"/></geometry></collision>
    <collision><origin xyz="-0.0218 0 0.032"/><geometry><box size="0.007 0.022 0.038"/></geometry></collision>
  </link>
  <joint name="left_fingertip_joint" type="revolute">
    <parent link="left_knuckle"/><child link="left_fingertip"/>
    <origin xyz="0.0371575 0 0.0434217" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/><limit lower="-0.8" upper="0" effort="50" velocity="0.5"/>
    <mimic joint="left_knuckle_joint" multiplier="-1"/>
  </joint>

  <link name="right_knuckle">
    <inertial>
      <origin xyz="-0.029 0 0.011"/><mass value="0.0565"/>
      <inertia ixx="1.8e-05" iyy="1.9e-05" izz="1.2e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="-0.016 0 -0.002" rpy="0 -0.12 0"/><geometry><box size="0.04 0.016 0.014"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="-0.0345 0 0.0198" rpy="0 -0.12 0"/><geometry><box size="0.015 0.027 0.058"/></geometry><material name="black"/></visual>
    <collision><origin xyz="-0.016 0 -0.002" rpy="0 -0.12 0"/><geometry><box size="0.04 0.016 0.014"/></geometry></collision>
    <collision><origin xyz="-0.0345 0 0.0198" rpy="0 -0.12 0"/><geometry><box size="0.015 0.027 0.058"/></geometry></collision>
  </link>
  <joint name="right_knuckle_joint" type="revolute">
    <parent link="palm"/><child link="right_knuckle"/>
    <origin xyz="-0.0306011 0 0.0549045" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/><limit lower="-0.8" upper="0" effort="50" velocity="0.5"/>
    <mimic joint="left_knuckle_joint" multiplier="-1"/>
  </joint>
  <link name="right_inner_knuckle">
    <inertial>
      <origin xyz="-0.019 0 0.0225"/><mass value="0.0297"/>
      <inertia ixx="9.6e-06" iyy="8.7e-06" izz="8.2e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="-0.0186 0 0.0217" rpy="0 -0.708 0"/><geometry><box size="0.012 0.035 0.066"/></geometry><material name="black"/></visual>
    <collision><origin xyz="-0.0186 0 0.0217" rpy="0 -0.708 0"/><geometry><box size="0.012 0.035 0.066"/></geometry></collision>
  </link>
  <joint name="right_inner_knuckle_joint" type="revolute">
    <parent link="palm"/><child link="right_inner_knuckle"/>
    <origin xyz="-0.0127 0 0.06142" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/><limit lower="-0.8" upper="0" effort="50" velocity="0.5"/>
    <mimic joint="left_knuckle_joint" multiplier="-1"/>
  </joint>
  <link name="right_fingertip">
    <inertial>
      <origin xyz="0.0146 0 0.0165"/><mass value="0.0427"/>
      <inertia ixx="1.05e-05" iyy="1.2e-05" izz="4.2e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.008 0 0.004"/><geometry><box size="0.026 0.027 0.018"/></geometry><material name="black"/></visual>
    <visual><origin xyz="0.0218 0 0.032"/><geometry><box size="0.007 0.022 0.038"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0.008 0 0.004"/><geometry><box size="0.026 0.027 0.018"/></geometry></collision>
    <collision><origin xyz="0.0218 0 0.032"/><geometry><box size="0.007 0.022 0.038"/></geometry></collision>
  </link>
  <joint name="right_fingertip_joint" type="revolute">
    <parent link="right_knuckle"/><child link="right_fingertip"/>
    <origin xyz="-0.0371575 0 0.0434217" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/><limit lower="0" upper="0.8" effort="50" velocity="0.5"/>
    <mimic joint="left_knuckle_joint" multiplier="1"/>
  </joint>
</robot>
