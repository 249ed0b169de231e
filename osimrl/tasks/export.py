"""Writes an environment as a folder that stands alone and that plain OpenSim can open."""

import hashlib
import shutil
import tempfile
from pathlib import Path
from typing import Any

import tomli_w

from osimrl.files import PathLike, new_folder
from osimrl.model.contact_files import display_files
from osimrl.model.loader import TERRAIN, LoadedModel, open_model
from osimrl.model.opensim_api import components, opensim, save_xml
from osimrl.tasks.config import Environment, load_environment
from osimrl.tasks.environment_file import CableFile

ENVIRONMENT_FILE = "environment.toml"


def export(env: PathLike | Environment, out: PathLike, model: PathLike | None = None) -> Path:
    """Write `out`/model.osim with its terrain and meshes, and an environment file that uses it."""
    environment = load_environment(env, model)
    terrain = environment.mesh
    LoadedModel(environment.model, terrain)  # any fault shows before anything is written
    folder = new_folder(out)
    with tempfile.TemporaryDirectory() as temporary:
        # OpenSim cannot write to every path that Python can, so it writes here.
        staging = Path(temporary)
        scene, _ = open_model(environment.model, terrain, staging)
        for shape in components(scene, opensim.ContactMesh):
            shape.set_filename(Path(shape.getFilename()).name)
        save_xml(scene, staging / "model.osim")
        for file in staging.iterdir():
            shutil.copyfile(file, folder / file.name)
        for _, file in display_files(scene, environment.model):
            (folder / "Geometry").mkdir(exist_ok=True)
            shutil.copyfile(file, folder / "Geometry" / file.name)

    motions = [
        f"motion_{number}{path.suffix}" for number, path in enumerate(environment.motions, 1)
    ]
    for source, name in zip(environment.motions, motions, strict=True):
        shutil.copyfile(source, folder / name)
    _write_settings(folder / "agents.toml", environment.agents.model_dump(exclude_none=True))
    files: dict[str, Any] = {"model": "model.osim", "agents": "agents.toml"}
    if motions:
        files["motions"] = motions
    if own := environment.path_file:
        shutil.copyfile(own, folder / f"path{own.suffix}")
        files["path"] = environment.of_kind(CableFile).path.model_dump() | {
            "file": f"path{own.suffix}"
        }
    if environment.terrain_file:
        files["terrain"] = {"kind": "mesh", "file": f"{TERRAIN}.obj"}
    _write_settings(
        folder / ENVIRONMENT_FILE, environment.settings.model_dump(exclude_none=True) | files
    )
    return folder / "model.osim"


def _write_settings(path: Path, content: dict[str, Any]) -> None:
    path.write_text(tomli_w.dumps(content), encoding="utf-8")


def exported_hashes(environment: Environment) -> dict[str, str]:
    """The hash of each file that `export` would write. Equal hashes mean equal environments."""
    with tempfile.TemporaryDirectory() as folder:
        export(environment, folder)
        return {
            file.name: hashlib.sha256(file.read_bytes()).hexdigest()
            for file in Path(folder).iterdir()
            if file.is_file()  # display meshes change nothing
        }


def model_hash(folder: Path) -> str:
    """SHA-256 of an exported model and its meshes."""
    files = [folder / "model.osim", *sorted(folder.glob("*.obj"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
