"""What commands and examples show in a terminal: results and errors."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

from osimrl.errors import InputError, SimulationError


def run_politely(command: Callable[[], Any]) -> None:
    """Run a command. An error that is the user's to fix ends it with a message, not a traceback."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        command()
    except (InputError, SimulationError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def describe_comparison(result: dict[str, Any]) -> str:
    """The text for what `compare` or `transfer` returns."""

    def both(values: dict[str, float | None], form: Callable[[float], str]) -> str:
        return ", ".join(
            f"{arm} {'not reached' if x is None else form(x)}" for arm, x in values.items()
        )

    def count(samples: float) -> str:
        return f"{samples / 1e6:.1f}M" if samples >= 5e5 else f"{samples:.6g}"

    lines = {"Area ratio": f"{result['area_ratio']:.3f}"}
    if "success_rate" in result:
        lines["Success rate"] = both(result["success_rate"], "{:.0%}".format)
        lines["Joint RMS"] = both(result["joint_rms_deg"], "{:.1f} deg".format)
    lines["Jump-start"] = f"{result['jump_start']:+.4g}"
    lines["Final gain"] = f"{result['final_gain']:+.4g}"
    lines[f"Samples to return {result['return_threshold']:.4g}"] = both(
        result["samples_to_threshold"], count
    )
    if result["samples_to_success"]:
        lines["Samples to 90% success"] = both(result["samples_to_success"], count)
    points = [
        point for point in result["area_ratio_by_budget"][1::2] if point["area_ratio"] is not None
    ]
    lines["Ratio by budget"] = ", ".join(
        f"{p['area_ratio']:.2f} at {count(p['samples'])}" for p in points
    )
    return "\n".join(f"{name + ':':<26}{text}" for name, text in lines.items())
