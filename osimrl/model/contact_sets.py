"""Which shapes a contact force lists, and which of them OpenSim lets touch."""

from itertools import combinations
from typing import Any, NamedTuple

from osimrl.model.opensim_api import concrete, members, opensim, words

CONTACT_FORCES = (
    opensim.ElasticFoundationForce,
    opensim.HuntCrossleyForce,
    opensim.SmoothSphereHalfSpaceForce,
)

# OpenSim skips any other pair of shapes without a word.
_PAIRS = {
    "ElasticFoundationForce": [{"Mesh"}, {"Mesh", "HalfSpace"}, {"Mesh", "Sphere"}],
    "SmoothSphereHalfSpaceForce": [{"Sphere", "HalfSpace"}],
    "HuntCrossleyForce": [
        *({"Sphere"}, {"Ellipsoid"}, {"Sphere", "Ellipsoid"}),
        *({"Sphere", "HalfSpace"}, {"Ellipsoid", "HalfSpace"}),
    ],
}


class Listed(NamedTuple):
    geometry: Any
    material: Any  # the OpenSim object that holds its stiffness and friction

    @property
    def body(self) -> str:
        return str(self.geometry.getFrame().findBaseFrame().getName())

    @property
    def kind(self) -> str:
        return str(self.geometry.getConcreteClassName().removeprefix("Contact"))


def listed_shapes(force: Any) -> list[Listed]:
    """In the order of the force's records."""
    if isinstance(force, opensim.SmoothSphereHalfSpaceForce):
        return [Listed(concrete(force.getConnectee(s)), force) for s in ("sphere", "half_space")]
    model = force.getModel()

    def find(name: str) -> Any:
        path = name if model.hasComponent(name) else f"/contactgeometryset/{name}"
        return concrete(model.getComponent(path))

    groups = members(force, "contact_parameters")
    return [Listed(find(name), group) for group in groups for name in words(group, "geometry")]


def touching_pairs(force: Any, listed: list[Listed]) -> list[tuple[int, int]]:
    allowed = _PAIRS[force.getConcreteClassName()]
    return [
        (i, j)
        for (i, first), (j, second) in combinations(enumerate(listed), 2)
        if {first.kind, second.kind} in allowed and first.body != second.body
    ]


def why_untouchable(force: Any) -> str | None:
    """The cause, if a shape of this force has no partner that could ever push on it."""
    listed, law = listed_shapes(force), force.getConcreteClassName()
    paired = {number for pair in touching_pairs(force, listed) for number in pair}
    for number, shape in enumerate(listed):
        others = [each for k, each in enumerate(listed) if k != number]
        # A second floor may go unused, so long as each moving shape has something to touch.
        if number in paired or (paired and shape.body == "ground"):
            continue
        if all(other.body == shape.body for other in others):
            cause = f"the force lists no shape on a body other than '{shape.body}'"
        elif isinstance(force, opensim.HuntCrossleyForce):
            cause = f"{law} needs a sphere on a half-space or a sphere, and ignores meshes"
        else:
            cause = f"{law} needs a mesh on a half-space, a sphere or another mesh"
        return f"Contact{shape.kind} '{shape.geometry.getName()}' can never touch anything: {cause}"
    return None
