# Matthew Wilson's photos of a white carton on a table (matwilso/domrand on GitHub, MIT licence).
# The labels are in the frame of the robot's base. The camera is not calibrated, and its pose is the author's rough one.
real: real/cube_grid  # Below SIMGRASP_ASSETS.
object: [box-80x80x80-white]
workspace: [-1.3, -0.65, -0.45, 0.67]
margin: 0.05
eye: [-1.75, 0, 0.73]
aim: [0, 0, -0.595]
fov_deg: 58
leave_out: [3-0.jpg, 4-0.jpg, 4-8.jpg, 5-1.jpg]  # The carton is mostly outside these.
hold_out: columns
