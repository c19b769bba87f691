"""The compiled simulator of the robot, and the physics of the lander."""
