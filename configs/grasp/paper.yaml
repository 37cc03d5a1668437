# Iqbal et al.'s recipe, with all that is ours left out. The layers' sizes and the rewards' weights are not in the paper.
samples: 100000
harsh: 0
windows: 0
randomize:
  backdrops: false
  lights: false
  colors: 0
  camera_shift: 0
  camera_turn_deg: 0
  tilt_deg: 0
  move_error: 0
  mass: 0
  friction: 0
reward:
  lift: 1
  success: 0
agent:
  aim: false
  muon: false
  learning_rate: 0.002
  dropout: 0.1
  direction_weight: 0
  expert_weight: 0
  noise: 0
