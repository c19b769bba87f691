"""The ceiling camera: its calibration, and the tracker that turns its pictures into the robot's pose."""
