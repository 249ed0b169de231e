"""Joins or starts Ray, without the reports and look-ups that it makes by default."""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from unittest.mock import patch

from osimrl.errors import InputError
from osimrl.extras import optional

_PATIENCE = 5  # s


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The module `ray`, joined to a cluster. A connection that the caller has made is kept."""
    ray = optional("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    if address != "auto":
        _require_answer(address)
    try:
        # The variable counts Ray's tries to reach the head, which by default take minutes.
        with _quiet(), patch.dict(os.environ, RAY_gcs_server_port_wait_time_s="1"):
            ray.init(address, log_to_driver=False, logging_level="error")
    except ConnectionError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[-1]  # above it is a traceback
        raise InputError(
            f"Cannot join a Ray cluster at {address}. This must run on one of its nodes, and have "
            f"its token. Ray says: {cause}"
        ) from None
    try:
        yield ray
    finally:
        ray.shutdown()


@contextmanager
def loopback_only() -> Iterator[dict[str, Any]]:
    """Ray nodes that start in this block, with the options it gives, contact no other machine."""
    optional("ray", "ray")
    accelerators = import_module("ray._private.accelerators").get_all_accelerator_resource_names()
    token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex()  # or Ray writes one in ~/.ray
    with (
        _quiet(),
        patch.dict(os.environ, RAY_AUTH_TOKEN=token),
        # Even with the dashboard and the reports off, this server asks the clouds' metadata hosts
        # where it runs. Ray has no setting for that.
        patch("ray._private.node.Node.start_api_server"),
    ):
        # Ray looks for each kind of accelerator whose number it is not told.
        yield {
            "include_dashboard": False,
            "num_gpus": 0,
            "resources": dict.fromkeys(accelerators - {"GPU"}, 0),
        }


@contextmanager
def _quiet() -> Iterator[None]:
    """No usage reports, and no socket aimed at a public host to learn this machine's address."""
    with (
        patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        # Ray has read the second variable already, so that serves only the processes it starts.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False, create=True),
    ):
        yield


def _require_answer(address: str) -> None:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise InputError(f"A Ray address is its head's HOST:PORT, or auto, not '{address}'")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _PATIENCE).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}") from None
