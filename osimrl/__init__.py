"""Train controllers for OpenSim musculoskeletal models, on OpenSim's own equations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from osimrl.adapters.registry import register_environments
from osimrl.errors import InputError, SimulationError, UnsupportedModelError

if TYPE_CHECKING:
    from osimrl.adapters.parallel import parallel_env
    from osimrl.adapters.remembering import WithMemory
    from osimrl.adapters.sb3 import sb3_vec_env
    from osimrl.checking.check import check
    from osimrl.learning.curves import area_ratio
    from osimrl.learning.datasets import dataset_from_runs, read_dataset
    from osimrl.learning.evaluation import evaluate
    from osimrl.learning.policy import load_policy
    from osimrl.learning.runs import Run
    from osimrl.learning.stimulation_logs import read_stimulation_logs
    from osimrl.learning.training import train
    from osimrl.learning.transfer import transfer
    from osimrl.motion.files import read_motion
    from osimrl.reporting.onnx_files import export_onnx
    from osimrl.reporting.opensim_files import export_episode
    from osimrl.reporting.page import report
    from osimrl.simulator.fatigue import Fatigue
    from osimrl.simulator.simulator import Simulator
    from osimrl.studies.batches import train_all
    from osimrl.tasks.export import export
    from osimrl.tasks.reference_maker import make_reference

__version__ = "0.2.0"
__all__ = [
    "Fatigue",
    "InputError",
    "Run",
    "SimulationError",
    "Simulator",
    "UnsupportedModelError",
    "WithMemory",
    "area_ratio",
    "check",
    "dataset_from_runs",
    "evaluate",
    "export",
    "export_episode",
    "export_onnx",
    "load_policy",
    "make_reference",
    "parallel_env",
    "read_dataset",
    "read_motion",
    "read_stimulation_logs",
    "report",
    "sb3_vec_env",
    "train",
    "train_all",
    "transfer",
]

# Imported on first use, so that `import osimrl` loads neither torch nor OpenSim nor LLVM.
_HOMES = {
    "Fatigue": "simulator.fatigue",
    "Run": "learning.runs",
    "Simulator": "simulator.simulator",
    "WithMemory": "adapters.remembering",
    "area_ratio": "learning.curves",
    "check": "checking.check",
    "dataset_from_runs": "learning.datasets",
    "evaluate": "learning.evaluation",
    "export": "tasks.export",
    "export_episode": "reporting.opensim_files",
    "export_onnx": "reporting.onnx_files",
    "load_policy": "learning.policy",
    "make_reference": "tasks.reference_maker",
    "parallel_env": "adapters.parallel",
    "read_dataset": "learning.datasets",
    "read_motion": "motion.files",
    "read_stimulation_logs": "learning.stimulation_logs",
    "report": "reporting.page",
    "sb3_vec_env": "adapters.sb3",
    "train": "learning.training",
    "train_all": "studies.batches",
    "transfer": "learning.transfer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'osimrl' has no attribute '{name}'")
    return getattr(import_module(f"osimrl.{_HOMES[name]}"), name)


register_environments()
