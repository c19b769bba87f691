"""Builds a MuJoCo model from a world's nodes. Defaults are those of the real nodes."""

import itertools

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

SUBSTEPS = 4
STATIC_GROUP, ROBOT_GROUP, VISUAL_GROUP = 3, 4, 1
_ROTOR_INERTIA = 0.01  # with its gain, a motor reaches its speed within a tick, as the real program's do
_SOLIDS = ("Solid", "Robot", "DistanceSensor")


def frame_of(node):
    *axis, angle = node.get("rotation", [0, 0, 1, 0])
    frame = np.eye(4)
    frame[:3, :3] = Rotation.from_rotvec(angle * np.array(axis) / np.linalg.norm(axis)).as_matrix()
    frame[:3, 3] = node.get("translation", [0, 0, 0])
    return frame


def _placement(frame):
    return {"pos": frame[:3, 3], "quat": Rotation.from_matrix(frame[:3, :3]).as_quat()[[3, 0, 1, 2]]}


def _geometry(node):
    kinds = mujoco.mjtGeom
    match node.kind:
        case "Box":
            return {"type": kinds.mjGEOM_BOX, "size": np.divide(node["size"], 2)}
        case "Cylinder":
            return {"type": kinds.mjGEOM_CYLINDER, "size": [node["radius"], node["height"] / 2, 0]}
        case "Sphere":
            return {"type": kinds.mjGEOM_SPHERE, "size": [node["radius"], 0, 0]}
        case "Plane":
            return {"type": kinds.mjGEOM_PLANE, "size": [*np.divide(node["size"], 2), 1]}
    raise NotImplementedError(node.kind)


class Model:
    """`hinges` and `rays` describe the robot's devices. A hinge to a Solid without physics has no joint."""

    def __init__(self, nodes, visuals=False):
        self.info, self.robot = nodes[0], next(node for node in nodes if node.kind == "Robot")
        self.hinges, self.rays = [], []
        self._visuals, self._colliders, self._centres = visuals, [], {}
        self.spec = spec = mujoco.MjSpec()
        spec.option.timestep = self.info.get("basicTimeStep", 32) / 1000 / SUBSTEPS
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        for node in nodes:
            self._add(node, spec.worldbody, np.eye(4), None)
        self._pair_colliders()

    def compile(self):
        model = self.spec.compile()
        for name, centre in self._centres.items():
            model.body(name).ipos, model.body(name).sameframe = centre, 0
        mujoco.mj_setConst(model, mujoco.MjData(model))
        return model

    def _add(self, node, body, frame, hinge):
        """`frame` is the parent node's within `body`; `hinge` is the nearest one above that has no joint."""
        if node.kind == "Shape" and self._visuals:
            colour = [*node["appearance"]["baseColor"], 1]
            style = {"rgba": colour, "group": VISUAL_GROUP, "contype": 0, "conaffinity": 0, "mass": 0}
            body.add_geom(**self._look(node["geometry"]), **_placement(frame), **style)
        elif node.kind == "HingeJoint":
            self._add_hinge(node, body, frame)
        elif node.kind == "Pose" or node.kind in _SOLIDS:
            frame = frame @ frame_of(node)
            if "physics" in node:
                body, frame = self._add_body(node, body, frame), np.eye(4)
            if "boundingObject" in node:
                self._add_collider(node, body, frame)
            if node.kind == "DistanceSensor":
                assert node.get("type", "generic") == "generic" and node.get("numberOfRays", 1) == 1
                self.rays.append({"node": node, "frame": frame, "hinge": hinge})
            for child in node.get("children", []):
                self._add(child, body, frame, hinge)

    def _look(self, geometry):
        if geometry.kind != "IndexedFaceSet":
            return _geometry(geometry)
        runs = itertools.groupby(map(int, geometry["coordIndex"]), lambda index: index < 0)
        faces = [list(run) for is_end, run in runs if not is_end]
        fans = [
            index for first, *rest in faces for pair in itertools.pairwise(rest) for index in (first, *pair)
        ]
        name = f"mesh {len(self.spec.meshes)}"
        self.spec.add_mesh(name=name, uservert=geometry["coord"]["point"], userface=fans)
        return {"type": mujoco.mjtGeom.mjGEOM_MESH, "meshname": name}

    def _add_body(self, node, parent, frame):
        body = parent.add_body(name=node["name"], **_placement(frame))
        if node.kind == "Robot":
            body.add_freejoint()
        if "centerOfMass" in node["physics"]:
            self._centres[node["name"]] = node["physics"]["centerOfMass"]
            body.simple = False
        return body

    def _add_hinge(self, node, body, frame):
        parameters, end = node["jointParameters"], node["endPoint"]
        devices = {device.kind: device for device in node["device"]}
        axis, anchor = (
            np.array(parameters.get("axis", [1, 0, 0])),
            np.array(parameters.get("anchor", [0, 0, 0])),
        )
        hinge = {
            "devices": devices,
            "axis": frame[:3, :3] @ axis,
            "anchor": (frame @ [*anchor, 1])[:3],
            "joint": None,
        }
        self.hinges.append(hinge)
        self._add(end, body, frame, None if "physics" in end else hinge)
        if "physics" in end:
            inward, name = np.linalg.inv(frame_of(end)), end["name"]
            self.spec.body(name).add_joint(
                name=name,
                axis=inward[:3, :3] @ axis,
                pos=(inward @ [*anchor, 1])[:3],
                armature=_ROTOR_INERTIA,
            )
            torque = devices["RotationalMotor"].get("maxTorque", 10)
            motor = self.spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            motor.set_to_velocity(_ROTOR_INERTIA / self.spec.option.timestep)
            motor.forcerange, hinge["joint"] = [-torque, torque], name

    def _add_collider(self, solid, body, frame):
        bounds, moving = solid["boundingObject"], "physics" in solid
        style = {"group": ROBOT_GROUP if moving else STATIC_GROUP, "contype": 0, "conaffinity": 0}
        for number, part in enumerate(bounds["children"] if bounds.kind == "Group" else [bounds]):
            place, (part,) = (
                (frame @ frame_of(part), part["children"]) if part.kind == "Pose" else (frame, [part])
            )
            name = f"{solid['name']} {number}" if bounds.kind == "Group" else solid["name"]
            geom = body.add_geom(name=name, **_geometry(part), **_placement(place), **style)
            if moving:
                geom.mass = solid["physics"]["mass"]
            self._colliders.append(({**solid, "name": name}, moving))

    def _pair_colliders(self):
        listed = {
            frozenset((entry.get("material1", "default"), entry.get("material2", "default"))): entry
            for entry in self.info.get("contactProperties", [])
        }
        moving, fixed = (
            [solid for solid, moves in self._colliders if moves == wanted] for wanted in (True, False)
        )
        for pair in itertools.product(moving, fixed):
            entry = listed.get(frozenset(solid.get("contactMaterial", "default") for solid in pair), {})
            assert entry.get("bounce", 0.5) == 0, "the real program would bounce here, which this cannot"
            (friction,) = entry.get("coulombFriction", [1])
            self.spec.add_pair(
                geomname1=pair[0]["name"],
                geomname2=pair[1]["name"],
                condim=3 if friction else 1,
                friction=[friction or 1, friction or 1, 0.005, 1e-4, 1e-4],
                solref=[2 * self.spec.option.timestep, 1],
            )
