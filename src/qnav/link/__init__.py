"""The laptop's end of the serial link to the robot, and putting the firmware on the robot."""
