urdf: franka_hand.urdf  # Not built in: it is looked for in the library.
force: 40
camera:  # It has no camera of its own. This is a bracket beside the palm, leaning 25 degrees towards the fingertips.
  xyz: [0.06, 0, 0.025]
  rpy: [0.436, 0, -1.57079633]
