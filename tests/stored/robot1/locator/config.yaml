object:
- meat-can
workspace:
- 0.0
- 0.0
- 0.45
- 0.3
margin: 0.025
camera: null
fov_deg: 62.7
eye: null
aim: null
crop: null
depth: true
depth_units: auto
yaw: true
grid: 0.05
pairs: 12
renderer: fast
seed: 0
real: null
test: null
leave_out: []
hold_out: fifth
draws: 1
methods:
- default
- subtraction
positions: 10
case_positions: 0
grid_table: false
learn:
  first_steps: 1000
  second_steps: 400
  sprites: 1500
  paper_steps: 1500
  paper_grid: 0.005
