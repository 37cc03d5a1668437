urdf: robotiq.urdf
force: 40  # The real one is set from 20 to 235 N.
camera:  # It has no camera of its own. This is a bracket beside the palm, leaning 22 degrees towards the fingertips.
  xyz: [0, -0.065, 0.045]
  rpy: [0.384, 0, 3.14159265]
