"""The virtual rig: the real firmware on an emulated chip, in a simulated world under a rendered camera."""
