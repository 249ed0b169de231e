"""What commands and examples show in a terminal: results and errors."""

import io
import sys
import warnings
from collections.abc import Callable
from string import Formatter
from typing import Any

from osimrl.errors import InputError, SimulationError

_SCORES = {
    "Success rate": "{success_rate:.1%} ({completed} of {trials})",
    "Joint RMS": "{joint_rms_deg:.1f} deg",
    "Reaching error": "{reach_rmse_cm:.2f} cm",
    "Circle error": "{circle_rmse_cm:.2f} cm",
    "Tracking error": "{joint_rmse_deg:.2f} deg",
    "First, last third": "{first_third_rmse_deg:.2f}, {last_third_rmse_deg:.2f} deg",
    "Episode error": "{episode_rmse_deg:.2f} deg",
    "Tip error": "{rms_error_m:.6f} m RMS",
    "Without residual": "{ctc_rms_error_m:.6f} m RMS, so {error_reduction:.1%} is removed",
    "Limit violations": "{limit_violations}, and {ctc_limit_violations} without residual",
    "Residual change": "{residual_change_nm:.3f} N m RMS per step",
    "Cable tensions": "{least_tension_n:.1f} to {greatest_tension_n:.1f} N",
    "Infeasible torque": "{infeasible_share:.1%} of the steps",
    "Mean return": "{return:.1f}",
    "Mean duration": "{duration_s:.1f} s",
    "Diverged": "{diverged}",
    "Correlation": "hip {hip_correlation:.3f}, knee {knee_correlation:.3f}, "
    "ankle {ankle_correlation:.3f}",
    "Speed": "{speed_m_s:.2f} m/s",
    "Cadence": "{cadence:.0f} steps a minute",
    "Step symmetry": "{step_symmetry:.2f}",
    "Mean activation": "{mean_activation:.3f}",
    "Peak ground force": "{peak_ground_force_bw:.2f} body weights",
    "Torque jitter": "{torque_jitter_nm:.1f} N m",
    "Cost of transport": "{cost_of_transport_j_kg_m:.1f} J/(kg m)",
    "Stimulation": "mean {mean_stimulation:.3f}, change per step {stimulation_change:.3f}",
    "Least capacity": "{least_capacity:.2f}",
}


def run_politely(command: Callable[[], Any]) -> None:
    """Run a command. An error that is the user's to fix ends it with a message, not a traceback."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a file's encoding may lack ± or ²
        sys.stdout.reconfigure(errors="replace")
    try:
        command()
    except (InputError, SimulationError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) and not error.filename else None
        print(f"Error: {cause or error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def describe_comparison(result: dict[str, Any]) -> str:
    """The text for what `compare` or `transfer` returns."""
    return "\n".join(f"{name + ':':<26}{text}" for name, text in comparison_lines(result).items())


def describe_scores(scores: dict[str, Any]) -> str:
    """The text for what `evaluate` returns."""
    return "\n".join(f"{name + ':':<20}{text}" for name, text in score_lines(scores).items())


def comparison_lines(result: dict[str, Any]) -> dict[str, str]:
    def both(values: dict[str, float | None], form: Callable[[float], str]) -> str:
        return ", ".join(
            f"{arm} {'not reached' if x is None else form(x)}" for arm, x in values.items()
        )

    def count(samples: float) -> str:
        return f"{samples / 1e6:.1f}M" if samples >= 5e5 else f"{samples:.6g}"

    lines = {"Area ratio": f"{result['area_ratio']:.3f}"}
    if "success_rate" in result:
        lines["Success rate"] = both(result["success_rate"], "{:.0%}".format)
    for label, form in _SCORES.items():
        if (name := _fields(form)[0]) in result and "rms" in name:
            lines[label] = both(result[name], form.replace(name, "0").format)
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
    return lines


def score_lines(scores: dict[str, Any]) -> dict[str, str]:
    """What was not measured is left out."""
    known = scores | {"trials": scores["episodes"] * len(scores.get("subjects", [0]))}
    known["completed"] = round(scores["success_rate"] * known["trials"])
    lines = {
        label: form.format(**known)
        for label, form in _SCORES.items()
        if all(known.get(name) is not None for name in _fields(form))
    }
    for subject, own in scores.get("subjects", {}).items():
        errors = [form for form in _SCORES.values() if _fields(form)[0] in own and "rms" in form]
        lines[f"  {subject}"] = "; ".join(errors).format(**own)
    return lines


def _fields(form: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(form) if name]
