# A fifth of the data and a quarter of the updates, to see the whole job work in under a minute.
samples: 10000
episodes: 100
checkpoints: 3
agent:
  updates: 300
