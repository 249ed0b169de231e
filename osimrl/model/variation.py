"""Applies one simulation's parameters to the OpenSim model, as an edit of its file would."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import concrete, members, number, opensim, to_array
from osimrl.model.outline import Array, Parameter

_FRICTIONS = "static_friction", "dynamic_friction", "viscous_friction"


class Variation:
    def __init__(self, loaded: LoadedModel) -> None:
        self._loaded, parameters = loaded, loaded.outline.parameters
        self._factors = np.ones(len(parameters))
        self._numbers = [
            [(owner, name, number(owner, name)) for owner, name in self._properties(each)]
            for each in parameters
        ]
        self._inertias = {
            row: (body, to_array(body.get_inertia()))
            for row, each in enumerate(parameters)
            if each.kind == "mass" and (body := concrete(loaded.model.getComponent(each.path)))
        }

    def apply(self, factors: Array) -> None:
        """Any change makes OpenSim build its system anew, and with it the working state."""
        changed = [k for k in np.flatnonzero(factors != self._factors).tolist() if self._numbers[k]]
        for row in changed:
            factor = float(factors[row])
            for owner, name, value in self._numbers[row]:
                opensim.PropertyHelper.setValueDouble(value * factor, owner.updPropertyByName(name))
            if row in self._inertias:
                body, inertia = self._inertias[row]
                body.set_inertia(opensim.Vec6(*(inertia * factor).tolist()))
        if changed:
            self._loaded.state = self._loaded.model.initSystem()
            self._factors = np.array(factors)

    def _properties(self, parameter: Parameter) -> Iterator[tuple[Any, str]]:
        owner = concrete(self._loaded.model.getComponent(parameter.path))
        if parameter.kind == "friction":
            grouped = owner.hasProperty("contact_parameters")
            for material in members(owner, "contact_parameters") if grouped else [owner]:
                yield from ((material, name) for name in _FRICTIONS)
        elif parameter.kind != "active_force":  # that one acts through the controls
            yield owner, parameter.kind
