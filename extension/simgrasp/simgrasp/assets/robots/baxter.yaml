urdf: baxter.urdf
tool: left_gripper
camera:
  link: left_hand_camera
