"""Keeps what is read from a run folder or a data set inside it. They may come from anyone."""

import os
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from osimrl.errors import InputError
from osimrl.model.document import model_text
from osimrl.tasks.config import read_environment_file

# What `export` writes: no folder, drive or XML character reference.
_BARE_NAME = r"[^/\\:&<]*"
# Matched on the raw text, so that nothing hangs on how an XML parser reads it.
_OTHER_FILE = re.compile(
    rf"<(filename|controls_file|datafile)\b(?!\s*/>|>{_BARE_NAME}</\1>)[^<]{{0,200}}"
)


def require_no_links_out(folder: Path, names: Iterable[str]) -> None:
    """Of these files and folders in `folder`, and of all below them."""
    for name in names:
        for path in chain([folder / name], (folder / name).rglob("*")):
            if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
                raise InputError(
                    f"{path}: is a link that leads out of {folder}. Put the file itself there."
                )


def require_own_files(environment: Path) -> None:
    """The environment file, and its model, may name only files that lie beside it."""
    settings = read_environment_file(environment)
    beside = [path.name for path in environment.parent.iterdir() if path.is_file()]
    for key, name in settings.named_files():
        if name not in beside or not re.fullmatch(_BARE_NAME, name):
            raise InputError(
                f"{environment}: '{key}' names {name}, but a run may use only files in its own "
                "folder. If you trust this file, give it as the environment."
            )
    model = environment.parent / settings.model
    if found := _OTHER_FILE.search(text := model_text(model)):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(
            f"{model}, line {line}: {found[0]} is no bare file name, and a run may use only "
            f"files in its own folder. If you trust it, give {environment} as the environment."
        )
