"""Which coordinates of a two-legged model are which. They follow OpenSim's gait models."""

from pathlib import Path

import numpy as np

from osimrl.errors import InputError
from osimrl.model.outline import Outline
from osimrl.motion.strides import LEG_JOINTS, PELVIS_ANGLES


class Walker:
    """Rows among the free coordinates. A planar model lacks the sideways ones."""

    def __init__(self, outline: Outline, model: Path) -> None:
        self.names = names = [each.name for each in outline.coordinates]
        if missing := [n for n in ("pelvis_tx", "pelvis_ty", "hip_flexion_r") if n not in names]:
            raise InputError(f"{model}: walking needs {', '.join(missing)} to be free")
        if not outline.controls:
            raise InputError(f"{model}: has no actuators, so there is nothing to train")
        if not outline.contact_bodies:
            raise InputError(
                f"{model}: has no contact. Set add_feet = true in the environment file."
            )

        def rows(*wanted: str) -> list[int]:
            return [names.index(name) for name in wanted if name in names]

        self.size = len(names)
        self.position = rows("pelvis_tx", "pelvis_ty", "pelvis_tz")
        self.forward, self.height, *_ = self.position
        self.horizontal = rows("pelvis_tx", "pelvis_tz")
        self.attitude = rows(*PELVIS_ANGLES)
        self.angles = np.flatnonzero([each.angular for each in outline.coordinates])
        self.legs = {
            joint: [row for row in self.angles.tolist() if joint in names[row]]
            for joint in LEG_JOINTS
        }
        self.sagittal = [row for rows in self.legs.values() for row in rows]
