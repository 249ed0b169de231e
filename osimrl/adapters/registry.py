"""Registers each bundled environment with Gymnasium: amputee-stairs as osimrl/AmputeeStairs-v0."""

import gymnasium

from osimrl.files import bundled


def gymnasium_id(name: str) -> str:
    return f"osimrl/{name.title().replace('-', '')}-v0"


def register_environments() -> None:
    for path in sorted(bundled("envs").glob("*.toml")):
        gymnasium.register(
            gymnasium_id(path.stem),
            entry_point="osimrl.adapters.gym:SingleEnv",
            vector_entry_point="osimrl.adapters.gym:BatchEnv",
            kwargs={"env": path.stem},
        )
