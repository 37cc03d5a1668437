"""The simulator for free use: any robot, objects and cameras, with joint control and labelled sensors."""
