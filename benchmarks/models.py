"""What osimrl check measures, for every model in a folder: python benchmarks/models.py FOLDER"""

import sys
from pathlib import Path

import osimrl


def main(folder):
    print(
        "| Model | Muscles | Step (ms) | RMS (deg) | Worst trial | OpenSim's own | Times OpenSim |"
    )
    print("|---" * 7 + "|")
    for path in sorted(folder.rglob("*.osim"), key=lambda path: path.name.lower()):
        findings = osimrl.check(path)
        result = findings.comparison
        muscles = sum(count for kind, count in findings.components.items() if "Muscle" in kind)
        errors = result.rms_deg, result.worst_trial_deg, result.opensim_rms_deg
        cells = [path.stem, str(muscles), f"{1000 * result.step_s:.2g}"]
        cells += [
            *(f"{x:.2f}" for x in errors),
            f"{result.compiled_rate / result.opensim_rate:,.0f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
