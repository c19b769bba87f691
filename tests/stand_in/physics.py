"""Steps the model, with the motors, sensors and resets behaving as the real program's source says."""

import math
import sys

import mujoco
import numpy as np

from stand_in.model import STATIC_GROUP, SUBSTEPS, Model

_STATIC_ONLY = np.array([group == STATIC_GROUP for group in range(6)], np.uint8)


def warn(text):
    print(f"WARNING: {text}", file=sys.stderr, flush=True)


def _turning(axis, angle):
    quaternion = np.empty(4)
    mujoco.mju_axisAngle2Quat(quaternion, np.divide(axis, np.linalg.norm(axis)), angle)
    return quaternion


class Hinge:
    def __init__(self, physics, description):
        self.axis, self.anchor, motor = (
            description["axis"],
            description["anchor"],
            description["devices"]["RotationalMotor"],
        )
        self.max_velocity, self._max_torque = motor.get("maxVelocity", 10), motor.get("maxTorque", 10)
        self._gain = motor.get("controlPID", [10])[0]
        name = description["joint"]
        self._position = physics.data.joint(name).qpos if name else np.zeros(1)
        self._control = physics.data.actuator(name).ctrl if name else None
        self.reset_motor()

    @property
    def position(self):
        return float(self._position[0])

    @position.setter
    def position(self, angle):
        self._position[0] = angle

    def reset_motor(self):
        """Position mode, at full speed."""
        self.target, self.velocity, self._speed = self.position, self.max_velocity, 0.0

    def set_velocity(self, velocity):
        if velocity < 0 and not math.isinf(self.target):
            return warn("a negative velocity is refused in position mode")
        if abs(velocity) > self.max_velocity:
            warn(f"the velocity {velocity} exceeds maxVelocity")
        self.velocity = max(-self.max_velocity, min(velocity, self.max_velocity))

    def drive(self, seconds):
        error = self.target - self.position
        if self._control is not None:
            chase = math.copysign(min(abs(self._gain * error), abs(self.velocity)), error)
            self._control[0] = self.velocity if math.isinf(error) else chase
        else:  # without physics there is no PID, and maxTorque caps the acceleration
            self._speed = (
                min(self._speed + self._max_torque * seconds, self.velocity) if abs(error) > 1e-6 else 0.0
            )
            self.position += math.copysign(min(abs(error), self._speed * seconds), error)


class Physics:
    def __init__(self, nodes):
        self.description = Model(nodes)
        self.model = self.description.compile()
        self.data = mujoco.MjData(self.model)
        self.tick_ms, self.time_ms = int(self.description.info.get("basicTimeStep", 32)), 0
        self.hinges = {id(hinge): Hinge(self, hinge) for hinge in self.description.hinges}
        self.queued, self._saved, self._held = {}, {}, False
        mujoco.mj_forward(self.model, self.data)

    def tick(self):
        if "translation" in self.queued:
            self.data.qpos[:3] = self.queued.pop("translation")
        if "rotation" in self.queued:
            *axis, angle = self.queued.pop("rotation")
            self.data.qpos[3:7] = _turning(axis, angle)
        for hinge in self.hinges.values():
            hinge.drive(self.tick_ms / 1000)
        if self._held:
            mujoco.mj_forward(self.model, self.data)
        else:
            mujoco.mj_step(self.model, self.data, SUBSTEPS)
        self._held, self.time_ms = False, self.time_ms + self.tick_ms

    def save(self, name):
        self._saved[name] = self.data.qpos.copy(), [hinge.position for hinge in self.hinges.values()]

    def load(self, name):
        self.data.qpos[:], angles = self._saved[name]
        for hinge, angle in zip(self.hinges.values(), angles, strict=True):
            hinge.position = angle
            hinge.reset_motor()

    def hold_still(self):
        self.data.qvel[:] = self.data.qacc_warmstart[:] = 0
        self._held = True

    def orientation(self):
        matrix = np.empty(9)
        mujoco.mju_quat2Mat(matrix, self.data.qpos[3:7])
        return matrix

    def contact_points(self):
        return self.data.contact.pos.tolist()

    def distance(self, ray):
        """Along one ray to a bounding object that is not the robot's, or infinity."""
        origin, way = ray["frame"][:3, 3], ray["frame"][:3, 0]
        if ray["hinge"]:
            hinge, swing = self.hinges[id(ray["hinge"])], np.empty(9)
            mujoco.mju_quat2Mat(swing, _turning(hinge.axis, hinge.position))
            origin, way = (
                hinge.anchor + swing.reshape(3, 3) @ (origin - hinge.anchor),
                swing.reshape(3, 3) @ way,
            )
        turn = self.orientation().reshape(3, 3)
        found = mujoco.mj_ray(
            self.model, self.data, self.data.qpos[:3] + turn @ origin, turn @ way, _STATIC_ONLY, 1, -1, None
        )
        return found if found >= 0 else math.inf
