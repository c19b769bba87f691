"""The laptop's end of the link to the robot: messages, their framing, and the transport below."""
