"""Finds and reads an environment's files."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike, bundled, existing_file
from osimrl.model.contact_files import read_mesh
from osimrl.model.feet import with_our_feet
from osimrl.model.mesh import Mesh
from osimrl.settings import read_content, read_settings, validated
from osimrl.tasks.agents_file import AgentsFile
from osimrl.tasks.environment_file import FILES, CableFile, EnvironmentFile, GaitFile
from osimrl.tasks.grounds import OwnMesh

File = TypeVar("File", bound=EnvironmentFile)


@dataclass(frozen=True)
class Environment:
    """An environment file, with the files that it refers to found."""

    path: Path
    settings: EnvironmentFile
    model: Path
    motions: list[Path]
    agents_path: Path
    agents: AgentsFile
    terrain_file: Path | None
    path_file: Path | None

    def of_kind(self, kind: type[File]) -> File:
        """The settings, which must be those of this kind of task."""
        if not isinstance(self.settings, kind):
            wanted = next(name for name, each in FILES.items() if each is kind)
            raise InputError(f"{self.path}: its task is '{self.settings.task}', not '{wanted}'")
        return self.settings

    @cached_property
    def mesh(self) -> Mesh | None:
        ground = getattr(self.settings, "terrain", None)
        if self.terrain_file:
            return read_mesh(self.terrain_file)
        try:
            return None if ground is None or isinstance(ground, OwnMesh) else ground.mesh()
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None


def environment_names() -> list[str]:
    return sorted(path.stem for path in bundled("envs").glob("*.toml"))


def load_environment(
    env: PathLike | Environment,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Environment:
    """By bundled name or by path. `model` takes the place of the file's own model.

    `changes` replace keys such as "reward.effort", or in the agents file "ippo.horizon".
    """
    if isinstance(env, Environment):
        if changes:
            raise InputError("changes need an environment's name or file")
        return replace(env, model=_prepared(model, env.settings)) if model else env
    path = bundled("envs") / f"{env}.toml" if env in environment_names() else Path(env)
    if not path.exists() and not path.suffix:
        raise InputError(
            f"Unknown environment '{env}'. {suggestion(str(env), environment_names())}"
        )
    changes = changes or {}
    for_agents = {
        key: value
        for key, value in changes.items()
        if key != "agents" and key.partition(".")[0] in AgentsFile.model_fields.keys() - {"version"}
    }
    own = {key: value for key, value in changes.items() if key not in for_agents}
    settings = read_environment_file(path, own)

    # A file that is named in a change is relative to the working folder.
    changed_names = [
        x for each in own.values() for x in (each if isinstance(each, list) else [each])
    ]

    def find(key: str, name: str) -> Path:
        # The last place lets a copy of a bundled file, saved anywhere, find "../models".
        typed = [Path()] if name in changed_names else []
        spelled = name.replace("\\", "/")
        for folder in (*typed, path.parent, bundled("envs")):
            with suppress(OSError):  # such as a name that is too long
                if (folder / spelled).is_file():
                    return (folder / spelled).resolve()
        if not name.isprintable():  # as in "models\new.osim"
            raise InputError(f"{path}: '{key}' names {name!r}. Write paths with / and not with \\.")
        raise InputError(f"{path}: '{key}' names {name}, but there is no {path.parent / name}")

    agents, ground = find("agents", settings.agents), getattr(settings, "terrain", None)
    own_path = settings.path.file if isinstance(settings, CableFile) else None
    return Environment(
        path=path.resolve(),
        settings=settings,
        model=_prepared(model or find("model", settings.model), settings),
        motions=[find("motions", name) for name in getattr(settings, "motions", [])],
        agents_path=agents,
        agents=read_settings(agents, AgentsFile, for_agents),
        terrain_file=find("file", ground.file) if isinstance(ground, OwnMesh) else None,
        path_file=find("file", own_path) if own_path else None,
    )


def read_environment_file(path: Path, changes: Mapping[str, Any] | None = None) -> EnvironmentFile:
    content = read_content(path, changes)
    if (task := str(content.get("task", "gait"))) not in FILES:
        raise InputError(f"{path}: Unknown task '{task}'. {suggestion(task, FILES)}")
    return validated(path, content, FILES[task])


def _prepared(model: PathLike, settings: EnvironmentFile) -> Path:
    path = existing_file(model).resolve()
    return with_our_feet(path) if isinstance(settings, GaitFile) and settings.add_feet else path
