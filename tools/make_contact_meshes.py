"""Writes the meshes in contact/: python tools/make_contact_meshes.py"""

from pathlib import Path

import numpy as np
import trimesh

from osimrl import terrain
from osimrl.model.mesh import Mesh

FOLDER = Path(__file__).parent.parent / "contact"
RADII = {"heel": 0.05, "toe": 0.025}  # m, those of gait1415+2's contact spheres

if __name__ == "__main__":
    for name, radius in RADII.items():
        sphere = trimesh.creation.icosphere(subdivisions=1, radius=radius)
        Mesh(np.array(sphere.vertices).round(9), np.array(sphere.faces)).save(
            FOLDER / f"{name}.obj"
        )
    terrain.level().save(FOLDER / "level.obj")
    terrain.stairs().save(FOLDER / "stairs.obj")
