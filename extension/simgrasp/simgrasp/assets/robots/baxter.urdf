<?xml version="1.0"?>
<!-- A stand-in, from primitives, for the Baxter's electric gripper with extended narrow fingers in slot 3.
     It has the real hand's travel, force, pads and camera pose. The fingers point along z and close along y. -->
<robot name="baxter">
  <link name="left_hand">
    <inertial>
      <origin xyz="0 0 -0.034"/>
      <mass value="0.842"/>
      <inertia ixx="0.0031" iyy="0.0031" izz="0.0008" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.025" rpy="0 0 0"/>
      <geometry><cylinder radius="0.056" length="0.07"/></geometry>
      <material name="charcoal"><color rgba="0.12 0.12 0.12 1"/></material>
    </visual>
    <visual>
      <origin xyz="0 0 0.025" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.026" length="0.104"/></geometry>
      <material name="red"><color rgba="0.64 0.03 0.03 1"/></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.025" rpy="0 0 0"/>
      <geometry><cylinder radius="0.056" length="0.07"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.025" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.029" length="0.1"/></geometry>
    </collision>
  </link>

  <link name="left_hand_camera"/>
  <joint name="left_hand_camera_mount" type="fixed">
    <parent link="left_hand"/>
    <child link="left_hand_camera"/>
    <origin xyz="0.03825 0.012 0.015355" rpy="0 0 -1.5707963"/>
  </joint>

  <link name="left_gripper"/>
  <joint name="left_gripper_mount" type="fixed">
    <parent link="left_hand"/>
    <child link="left_gripper"/>
    <origin xyz="0 0 0.1577" rpy="0 0 0"/>
  </joint>

  <link name="left_finger">
    <inertial>
      <origin xyz="0 0.02 0.07"/>
      <mass value="0.03"/>
      <inertia ixx="4e-05" iyy="4e-05" izz="2e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0.0267 0.056"/>
      <geometry><box size="0.009 0.009 0.112"/></geometry>
      <material name="black"><color rgba="0.05 0.05 0.05 1"/></material>
    </visual>
    <visual>
      <origin xyz="-0.005 0.004 0.007"/>
      <geometry><box size="0.01 0.045 0.014"/></geometry>
      <material name="black"><color rgba="0.05 0.05 0.05 1"/></material>
    </visual>
    <visual>
      <origin xyz="0 0.0223 0.0978"/>
      <geometry><box size="0.015 0.0076 0.036"/></geometry>
      <material name="black"><color rgba="0.05 0.05 0.05 1"/></material>
    </visual>
    <collision>
      <origin xyz="0 0.02525 0.0615"/>
      <geometry><box size="0.01 0.0135 0.1127"/></geometry>
    </collision>
    <collision>
      <origin xyz="-0.005 0.005 0.0083"/>
      <geometry><box size="0.01 0.05 0.017"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0.02075 0.0977"/>
      <geometry><box size="0.016 0.0065 0.037"/></geometry>
    </collision>
  </link>
  <joint name="left_slide" type="prismatic">
    <parent link="left_hand"/>
    <child link="left_finger"/>
    <origin xyz="0 0 0.045"/>
    <axis xyz="0 1 0"/>
    <limit lower="0" upper="0.020833" effort="20" velocity="5"/>
  </joint>

  <link name="right_finger">
    <inertial>
      <origin xyz="0 -0.02 0.07"/>
      <mass value="0.03"/>
      <inertia ixx="4e-05" iyy="4e-05" izz="2e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 -0.0267 0.056"/>
      <geometry><box size="0.009 0.009 0.112"/></geometry>
      <material name="black"><color rgba="0.05 0.05 0.05 1"/></material>
    </visual>
    <visual>
      <origin xyz="0.005 -0.004 0.007"/>
      <geometry><box size="0.01 0.045 0.014"/></geometry>
      <material name="black"><color rgba="0.05 0.05 0.05 1"/></material>
    </visual>
    <visual>
      <origin xyz="0 -0.0223 0.0978"/>
      <geometry><box size="0.015 0.0076 0.036"/></geometry>
      <material name="black"><color rgba="0.05 0.05 0.05 1"/></material>
    </visual>
    <collision>
      <origin xyz="0 -0.02525 0.0615"/>
      <geometry><box size="0.01 0.0135 0.1127"/></geometry>
    </collision>
    <collision>
      <origin xyz="0.005 -0.005 0.0083"/>
      <geometry><box size="0.01 0.05 0.017"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 -0.02075 0.0977"/>
      <geometry><box size="0.016 0.0065 0.037"/></geometry>
    </collision>
  </link>
  <joint name="right_slide" type="prismatic">
    <parent link="left_hand"/>
    <child link="right_finger"/>
    <origin xyz="0 0 0.045"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.020833" upper="0" effort="20" velocity="5"/>
    <mimic joint="left_slide" multiplier="-1"/>
  </joint>
</robot>
