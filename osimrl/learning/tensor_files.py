"""Tensors with JSON notes, in safetensors files. Loading one never runs code."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from osimrl.errors import InputError
from osimrl.files import existing_file, write_atomically


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: dict[str, Any]) -> None:
    write_atomically(path, safetensors.torch.save(dict(tensors), {"osimrl": json.dumps(notes)}))


def read_tensors(path: Path, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """`version` is the newest that the caller knows. A checkpoint may have any size."""
    try:
        with safetensors.safe_open(existing_file(path, math.inf), "pt") as file:
            notes = json.loads((file.metadata() or {})["osimrl"])
            found = notes["version"]
            # Copies, so that the file can be replaced while they are in use.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (
        safetensors.SafetensorError,
        json.JSONDecodeError,
        KeyError,
        RecursionError,
        TypeError,
    ) as error:
        raise InputError(f"{path}: damaged, or not written by osimrl ({error})") from None
    if found not in range(1, version + 1):
        raise InputError(f"{path}: its format version is {found}. A newer osimrl may read it.")
    return tensors, notes
