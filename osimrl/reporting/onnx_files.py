"""Writes each agent's controller as an ONNX file, for a device that has no Python."""

import json
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from osimrl.errors import InputError, suggestion
from osimrl.extras import optional
from osimrl.files import PathLike, new_folder
from osimrl.learning.networks import Network
from osimrl.learning.policy import load_policy
from osimrl.tasks.agents import Interface


class _Controller(nn.Module):
    """From raw observations to actions. `memory` is a flag, the last output, and the state."""

    def __init__(self, network: Network, interface: Interface) -> None:
        super().__init__()
        self.network, self._interface = network, interface
        self._idle, self._ranges = torch.tensor(interface.idle), torch.tensor(interface.ranges)

    def forward(self, observations: Tensor, memory: Tensor | None = None) -> tuple[Tensor, ...]:
        network, state = self.network, None
        if network.memory and memory is not None:
            begun, last, state = memory.tensor_split([1, 1 + len(self._idle)], dim=1)
            fresh = network.memory(None, observations, self._idle.expand_as(last))
            state = network.memory(state, observations, last).where(begun > 0, fresh)
        unit = network(network.inputs(observations, state))
        actions = self._interface.stretched(unit, self._ranges)
        if state is None:
            return (actions,)
        return actions, torch.cat([torch.ones_like(unit[:, :1]), unit, state], dim=1)

    def examples(self) -> dict[str, Tensor]:
        inputs = {"observations": torch.zeros(2, len(self._interface.observations))}
        if memory := self.network.memory:
            state = memory(None, inputs["observations"], self._idle.expand(2, -1))
            inputs["memory"] = torch.zeros(2, 1 + len(self._idle) + state.shape[1])
        return inputs


def export_onnx(policy: PathLike, out: PathLike, agents: Sequence[str] | None = None) -> list[Path]:
    """Write AGENT.onnx for some or all agents. docs/report.md describes its inputs and outputs."""
    optional("onnxscript", "onnxscript")
    loaded = load_policy(policy)
    if unknown := [name for name in agents or () if name not in loaded.networks]:
        raise InputError(
            f"{policy} has no agent '{unknown[0]}'. {suggestion(unknown[0], loaded.networks)}"
        )
    folder, files = new_folder(out), []
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the libraries that it lacks
    for number, name in enumerate(agents or loaded.networks):
        interface = loaded.interfaces[name]
        controller = _Controller(loaded.networks[name], interface).eval().requires_grad_(False)
        inputs = controller.examples()
        with warnings.catch_warnings(action="ignore"):  # of torch's own internals
            program = torch.onnx.export(
                controller,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=["actions", "next_memory"][: len(inputs)],
                dynamic_shapes=[{0: "batch"}] * len(inputs),
                verbose=False,
            )
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of this machine
        program.model.metadata_props["osimrl"] = json.dumps(interface.model_dump())
        files.append(folder / f"{name if name.isidentifier() else number}.onnx")
        program.save(files[-1])
    return files
