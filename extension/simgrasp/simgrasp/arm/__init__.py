"""An arm beside a board: reaching by DDPG, and pick and place by an LSTM (Inoue et al., section V)."""
