"""One way to drive any robot, simulated or real: the protocol, its limits, the bridge and the drivers."""
