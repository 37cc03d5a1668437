# Section V-B of Inoue et al.: the state alone as input, equation 4 with both weights annealed, and one height.
# The paper trains in its physics simulator; for that, add `dynamics: physics`.
reward: paper
error_input: false
heights: [0.09, 0.09]
agent:
  updates: 40000
