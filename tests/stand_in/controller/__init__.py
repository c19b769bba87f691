"""The part of the `controller` API that qnav uses, with its awkward behaviours kept."""

import math
import os
import signal

import numpy as np

from stand_in.physics import Physics, warn
from stand_in.wbt import read_world


class Motor:
    def __init__(self, hinge):
        self._hinge = hinge

    def setPosition(self, position):
        self._hinge.target = position

    def setVelocity(self, velocity):
        self._hinge.set_velocity(velocity)


class _Sensor:
    def __init__(self, physics, source):
        self._physics, self._source, self._first_sample_ms = physics, source, math.inf

    def enable(self, p):
        if type(p) is not int:
            raise TypeError("the sampling period must be an int")
        self._first_sample_ms = self._physics.time_ms + p

    def getValue(self):
        return self._read() if self._physics.time_ms >= self._first_sample_ms else math.nan


class PositionSensor(_Sensor):
    def _read(self):
        return self._source.position


class DistanceSensor(_Sensor):
    def _read(self):
        table = self._source["node"].get("lookupTable", [0, 0, 0, 0.1, 1000, 0])
        return float(np.interp(self._physics.distance(self._source), table[0::3], table[1::3]))


class ContactPoint:
    def __init__(self, point):
        self.point = tuple(point)


class Field:
    def __init__(self, physics, name):
        self._physics, self._name = physics, name

    def _queue(self, value):
        if isinstance(value, list):
            self._physics.queued[self._name] = value
        else:
            warn("a field takes a list, and drops anything else")

    def setSFVec3f(self, value):
        self._queue(value)

    def setSFRotation(self, value):
        self._queue(value)


class Node:
    def __init__(self, physics):
        self._physics = physics

    def getField(self, fieldName):
        return Field(self._physics, fieldName) if fieldName in ("translation", "rotation") else None

    def getPosition(self):
        return self._physics.data.qpos[:3].tolist()

    def getOrientation(self):
        return self._physics.orientation().tolist()

    def getContactPoints(self, includeDescendants=False):
        if not includeDescendants:
            raise NotImplementedError
        return [ContactPoint(point) for point in self._physics.contact_points()]

    def saveState(self, stateName):
        self._physics.save(stateName)

    def loadState(self, stateName):
        self._physics.load(stateName)

    def resetPhysics(self):
        self._physics.hold_still()


class Supervisor:
    SIMULATION_MODE_PAUSE = 0

    def __init__(self):
        self._quitting = self._told = self._paused = False
        signal.signal(signal.SIGUSR1, lambda *_: setattr(self, "_quitting", True))
        self._world, self._program = os.environ["STAND_IN_WORLD"], os.getppid()
        self._physics = physics = Physics(read_world(self._world))
        self._devices = {
            ray["node"]["name"]: DistanceSensor(physics, ray) for ray in physics.description.rays
        }
        for description in physics.description.hinges:
            hinge = physics.hinges[id(description)]
            for kind, node in description["devices"].items():
                self._devices[node["name"]] = (
                    Motor(hinge) if kind == "RotationalMotor" else PositionSensor(physics, hinge)
                )

    def step(self, time_step=None):
        if type(time_step) is not int:
            raise TypeError("the time step must be an int")
        if self._told:
            os._exit(0)  # as the C library does, past any `finally`
        while self._paused and not self._quitting:
            signal.pause()
        if self._quitting:
            self._told = True
            return -1
        for _ in range(time_step // self._physics.tick_ms):
            self._physics.tick()
        return 0

    def getBasicTimeStep(self):
        return float(self._physics.tick_ms)

    def getDevice(self, name):
        return self._devices.get(name)

    def getSelf(self):
        return Node(self._physics) if self._physics.description.robot.get("supervisor") else None

    def getCustomData(self):
        return self._physics.description.robot.get("customData", "")

    def getWorldPath(self):
        return self._world

    def setLabel(self, id, label, x, y, size, color, transparency=0, font="Arial"):
        print("[label]", *label.split(), flush=True)

    def simulationSetMode(self, mode):
        self._paused = mode == self.SIMULATION_MODE_PAUSE

    def simulationQuit(self, status):
        self._quitting = True
        os.kill(self._program, signal.SIGTERM)
