"""Builds models that are nothing like a leg: skew axes, turned frames and products of inertia."""

import numpy as np

from osimrl.model.opensim_api import opensim


class Linkage:
    def __init__(self, seed=7):
        self.model, self.random = opensim.Model(), np.random.default_rng(seed)
        self.model.setGravity(opensim.Vec3(1, -9, 2))
        self.ground, self.bodies = self.model.getGround(), {}

    @classmethod
    def branched(cls):
        """A trunk with an arm of two parts on one side, and a tail on the other."""
        self = cls()
        trunk = self.attach("Gimbal", "trunk", self.ground, ["roll", "pitch", "yaw"])
        arm = self.attach("Pin", "arm", trunk, ["swing"])
        self.attach("Universal", "hand", arm, ["wave", "twist"])
        self.attach("Pin", "tail", trunk, ["wag"])
        return self

    @classmethod
    def odd(cls):
        """Most kinds of joint and function, with a lock, muscles, a motor and limits."""
        self = cls()
        functions = [
            ("a", opensim.LinearFunction(1, 0)),
            ("a", scaled(self.spline(), 1.3)),
            ("b", opensim.LinearFunction(-0.7, 0.2)),
            ("b", self.spline(opensim.PiecewiseLinearFunction)),
            ("", opensim.Constant(0.05)),
            ("slide", opensim.LinearFunction(1, 0)),
        ]
        trunk = self.attach("Custom", "trunk", self.ground, [], self.transform(functions))
        arm = self.attach("Pin", "arm", trunk, ["swing"])
        hand = self.attach("Weld", "hand", arm)
        tail = self.attach("Pin", "stiff", trunk, ["held"])
        self.lock("held", 0.4)
        for kind in ("Pin", "Slider", "Planar", "Universal", "Gimbal"):
            tail = self.attach(kind, kind.lower(), tail)
        for name, frames in {"across": [hand, tail], "anchored": [self.ground, trunk, arm]}.items():
            self.add(self.routed(opensim.Thelen2003Muscle(name, 300, 0.5, 0.1, 0.2), *frames))
        self.add(opensim.CoordinateActuator("swing"), optimal_force=7.0)
        self.add(opensim.CoordinateLimitForce("slide", 0.02, 900, -0.01, 700, 5, 0.03))
        self.add(opensim.CoordinateLimitForce("b", 0.5, 9, -0.4, 7, 0.5, 0.3))
        return self

    def somewhere(self, size=0.2):
        return opensim.Vec3(*self.random.uniform(-size, size, 3))

    def spline(self, kind=opensim.SimmSpline, knots=(-1.0, -0.6, 0.1, 0.5, 1.2)):
        function = kind()
        for x in knots:
            function.addPoint(float(x), self.random.uniform(-0.1, 0.1))
        return function

    def transform(self, functions):
        """From six pairs: the names of an axis's coordinates, and its function."""
        transform = opensim.SpatialTransform()
        for index, (names, function) in enumerate(functions):
            axis = transform.updTransformAxis(index)
            axis.setAxis(opensim.Vec3(*(np.eye(3)[index % 3] + self.random.uniform(-0.3, 0.3, 3))))
            for name in names.split():
                axis.append_coordinates(name)
            axis.set_function(function)
        return transform

    def attach(self, kind, name, parent, coordinates=(), *extra, backwards=False):
        inertia = opensim.Inertia(0.05, 0.06, 0.07, 0.01, -0.01, 0.005)
        self.bodies[name] = body = opensim.Body(name, 1.5, self.somewhere(), inertia)
        first, second = (body, parent) if backwards else (parent, body)
        sides = [x for each in (first, second) for x in (each, self.somewhere(), self.somewhere(2))]
        joint = getattr(opensim, f"{kind}Joint")(f"{name}_joint", *sides, *extra)
        self.model.addBody(body)
        self.model.addJoint(joint)
        for index in range(joint.numCoordinates()):
            joint.upd_coordinates(index).setRangeMin(-1.2)
            joint.upd_coordinates(index).setRangeMax(1.2)
        for index, label in enumerate(coordinates):
            joint.upd_coordinates(index).setName(label)
        return body

    def coordinate(self, name):
        self.model.finalizeFromProperties()
        (found,) = [
            opensim.Coordinate.safeDownCast(each)
            for each in self.model.getComponentsList()
            if each.getName() == name and opensim.Coordinate.safeDownCast(each)
        ]
        return found

    def lock(self, name, value=0.0):
        self.coordinate(name).setDefaultValue(value)
        self.coordinate(name).setDefaultLocked(True)

    def couple(self, follower, leader, function, scale=1.0):
        coupler, names = opensim.CoordinateCouplerConstraint(), opensim.ArrayStr()
        names.append(leader)
        coupler.setName(f"{follower}_coupler")
        coupler.setIndependentCoordinateNames(names)
        coupler.setDependentCoordinateName(follower)
        coupler.setFunction(function)
        opensim.PropertyHelper.setValueDouble(scale, coupler.updPropertyByName("scale_factor"))
        self.model.addConstraint(coupler)

    def routed(self, force, *frames):
        path = opensim.GeometryPath.safeDownCast(force.updPath())
        for index, frame in enumerate(frames):
            path.appendNewPathPoint(f"point{index}", frame, self.somewhere())
        return force

    def add(self, force, **properties):
        for name, value in properties.items():
            getattr(force, f"set_{name}")(value)
        force.setName(force.getName() or f"force{self.model.getForceSet().getSize()}")
        self.model.addForce(force)
        return force

    def save(self, folder):
        self.model.finalizeConnections()
        self.model.printToXML(str(folder / "linkage.osim"))
        return folder / "linkage.osim"


def scaled(function, factor):
    function.thisown = False  # the multiplier takes it over
    return opensim.MultiplierFunction(function, factor)


def polynomial(random, dimension, order, size=0.05):
    terms = sum(sum(powers) <= order for powers in np.ndindex(*[order + 1] * dimension))
    weights = opensim.Vector.createFromMat(random.uniform(-size, size, terms))
    return opensim.MultivariatePolynomialFunction(weights, dimension, order)
