<?xml version="1.0"?>
<!-- A stand-in, from cylinders, for the UR5 (CB series), with the real one's kinematics, limits and masses. -->
<robot name="ur5">
  <material name="blue"><color rgba="0.49 0.68 0.8 1"/></material>
  <material name="steel"><color rgba="0.72 0.72 0.74 1"/></material>

  <link name="base_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="4"/>
      <inertia ixx="0.0044" iyy="0.0044" izz="0.0072" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.012"/><geometry><cylinder radius="0.0735" length="0.022"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 0 0.012"/><geometry><cylinder radius="0.0735" length="0.022"/></geometry></collision>
  </link>

  <link name="shoulder_link">
    <inertial>
      <origin xyz="0 -0.00193 -0.02561"/><mass value="3.7"/>
      <inertia ixx="0.015" iyy="0.015" izz="0.0104" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.002"/><geometry><cylinder radius="0.0595" length="0.132"/></geometry><material name="blue"/></visual>
    <visual><origin xyz="0 -0.035 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.058" length="0.07"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 0 0.002"/><geometry><cylinder radius="0.0595" length="0.132"/></geometry></collision>
    <collision><origin xyz="0 -0.035 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.058" length="0.07"/></geometry></collision>
  </link>
  <joint name="shoulder_pan_joint" type="revolute">
    <parent link="base_link"/><child link="shoulder_link"/>
    <origin xyz="0 0 0.089159" rpy="0 0 3.1415927"/>
    <axis xyz="0 0 1"/><limit lower="-6.28318531" upper="6.28318531" effort="150" velocity="3.14159265"/>
  </joint>

  <link name="upper_arm_link">
    <inertial>
      <origin xyz="-0.2125 0 0.11336"/><mass value="8.393"/>
      <inertia ixx="0.0151" iyy="0.1339" izz="0.1339" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.1375"/><geometry><cylinder radius="0.0595" length="0.133"/></geometry><material name="blue"/></visual>
    <visual><origin xyz="-0.2125 0 0.13585" rpy="0 1.5708 0"/><geometry><cylinder radius="0.043" length="0.425"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="-0.425 0 0.1375"/><geometry><cylinder radius="0.0595" length="0.133"/></geometry><material name="blue"/></visual>
    <collision><origin xyz="0 0 0.1375"/><geometry><cylinder radius="0.0595" length="0.133"/></geometry></collision>
    <collision><origin xyz="-0.2125 0 0.13585" rpy="0 1.5708 0"/><geometry><cylinder radius="0.043" length="0.425"/></geometry></collision>
    <collision><origin xyz="-0.425 0 0.1375"/><geometry><cylinder radius="0.0595" length="0.133"/></geometry></collision>
  </link>
  <joint name="shoulder_lift_joint" type="revolute">
    <parent link="shoulder_link"/><child link="upper_arm_link"/>
    <origin xyz="0 0 0" rpy="1.5707963 0 0"/>
    <axis xyz="0 0 1"/><limit lower="-6.28318531" upper="6.28318531" effort="150" velocity="3.14159265"/>
  </joint>

  <link name="forearm_link">
    <inertial>
      <origin xyz="-0.24225 0 0.0265"/><mass value="2.33"/>
      <inertia ixx="0.0041" iyy="0.0312" izz="0.0312" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.026"/><geometry><cylinder radius="0.058" length="0.09"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="-0.196125 0 0.0165" rpy="0 1.5708 0"/><geometry><cylinder radius="0.0375" length="0.39225"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="-0.39225 0 0.0115"/><geometry><cylinder radius="0.039" length="0.103"/></geometry><material name="blue"/></visual>
    <collision><origin xyz="0 0 0.026"/><geometry><cylinder radius="0.058" length="0.09"/></geometry></collision>
    <collision><origin xyz="-0.196125 0 0.0165" rpy="0 1.5708 0"/><geometry><cylinder radius="0.0375" length="0.39225"/></geometry></collision>
    <collision><origin xyz="-0.39225 0 0.0115"/><geometry><cylinder radius="0.039" length="0.103"/></geometry></collision>
  </link>
  <joint name="elbow_joint" type="revolute">
    <parent link="upper_arm_link"/><child link="forearm_link"/>
    <origin xyz="-0.425 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/><limit lower="-3.14159265" upper="3.14159265" effort="150" velocity="3.14159265"/>
  </joint>

  <link name="wrist_1_link">
    <inertial>
      <origin xyz="0 -0.01634 -0.0018"/><mass value="1.219"/>
      <inertia ixx="0.002" iyy="0.002" izz="0.0022" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.005 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.0385" length="0.104"/></geometry><material name="blue"/></visual>
    <visual><origin xyz="0 0 -0.023"/><geometry><cylinder radius="0.0375" length="0.046"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 0.005 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.0385" length="0.104"/></geometry></collision>
    <collision><origin xyz="0 0 -0.023"/><geometry><cylinder radius="0.0375" length="0.046"/></geometry></collision>
  </link>
  <joint name="wrist_1_joint" type="revolute">
    <parent link="forearm_link"/><child link="wrist_1_link"/>
    <origin xyz="-0.39225 0 0.10915" rpy="0 0 0"/>
    <axis xyz="0 0 1"/><limit lower="-6.28318531" upper="6.28318531" effort="28" velocity="3.14159265"/>
  </joint>

  <link name="wrist_2_link">
    <inertial>
      <origin xyz="0 0.01634 -0.0018"/><mass value="1.219"/>
      <inertia ixx="0.0018" iyy="0.0018" izz="0.0022" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 -0.005 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.0385" length="0.104"/></geometry><material name="blue"/></visual>
    <visual><origin xyz="0 0 -0.023"/><geometry><cylinder radius="0.0375" length="0.046"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 -0.005 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.0385" length="0.104"/></geometry></collision>
    <collision><origin xyz="0 0 -0.023"/><geometry><cylinder radius="0.0375" length="0.046"/></geometry></collision>
  </link>
  <joint name="wrist_2_joint" type="revolute">
    <parent link="wrist_1_link"/><child link="wrist_2_link"/>
    <origin xyz="0 -0.09465 0" rpy="1.5707963 0 0"/>
    <axis xyz="0 0 1"/><limit lower="-6.28318531" upper="6.28318531" effort="28" velocity="3.14159265"/>
  </joint>

  <link name="wrist_3_link">
    <inertial>
      <origin xyz="0 0 -0.001159"/><mass value="0.1879"/>
      <inertia ixx="8.1e-05" iyy="8.1e-05" izz="0.000132" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.01725"/><geometry><cylinder radius="0.0375" length="0.0345"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 0 -0.01725"/><geometry><cylinder radius="0.0375" length="0.0345"/></geometry></collision>
  </link>
  <joint name="wrist_3_joint" type="revolute">
    <parent link="wrist_2_link"/><child link="wrist_3_link"/>
    <origin xyz="0 0.0823 0" rpy="-1.5707963 0 0"/>
    <axis xyz="0 0 1"/><limit lower="-6.28318531" upper="6.28318531" effort="28" velocity="3.14159265"/>
  </joint>

  <link name="tool0"/>
  <joint name="tool0_mount" type="fixed">
    <parent link="wrist_3_link"/><child link="tool0"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </joint>
</robot>
