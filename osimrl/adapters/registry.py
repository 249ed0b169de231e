"""Registers each bundled environment with Gymnasium: amputee-stairs as osimrl/AmputeeStairs-v0."""

import gymnasium

from osimrl.files import bundled


def register_environments() -> None:
    for path in sorted(bundled("envs").glob("*.toml")):
        gymnasium.register(
            f"osimrl/{path.stem.title().replace('-', '')}-v0",
            entry_point="osimrl.adapters.gym:SingleEnv",
            vector_entry_point="osimrl.adapters.gym:BatchEnv",
            kwargs={"env": path.stem},
        )
