"""Derives motions/normal_bands.csv from Schwartz's data: python tools/make_normal_bands.py DATA

It needs xlrd. DATA is a folder with the files that motions/README.md names.
"""

import json
import sys
from pathlib import Path

import numpy as np
import xlrd
from make_motions import FOLDER, GRAVITY, LEG_LENGTH, SPEEDS


def main(data):
    curves = json.loads((data / "Schwartz2008.json").read_text())["Schwartz2008"]
    book = xlrd.open_workbook(data / "schwartz2008" / "Original-Schwartz2008.xls")
    sheet = book.sheet_by_name("Ground Reaction Forces")
    forces = [sheet.row_values(row) for row in range(sheet.nrows)]
    blocks = []
    for number, (name, cadence, step, _) in enumerate(SPEEDS.values()):
        own, bands = curves[name], {}
        for joint in ("Hip", "Knee", "Ankle"):
            bands[f"{joint.lower()}_angle"] = np.array(own[f"{joint}Angles"]["X"])[:, 1:]
            bands[f"{joint.lower()}_moment"] = np.array(own[f"{joint}Moment"]["X"])[:, 1:] / 1000
        bands["hip_angle"] -= np.array(own["PelvisAngles"]["X"])[:, 1:].mean()
        for key, label in (("forward_force", "Anterior/Posterior"), ("upward_force", "Vertical")):
            rows = [row[2 + 3 * number : 5 + 3 * number] for row in forces if row[0] == label]
            bands[key] = np.array(rows)[:, [0, 2]]
        speed = np.full(51, round(cadence * step * np.sqrt(GRAVITY * LEG_LENGTH), 2))
        blocks.append(
            np.column_stack([speed, np.linspace(0, 100, 51), *map(np.sort, bands.values())])
        )
    names = ["speed", "percent", *(f"{key}_{end}" for key in bands for end in ("low", "high"))]
    title = "After Schwartz, Rozumalski and Trost (2008); CC BY-SA 4.0. README.md has the units.\n"
    np.savetxt(
        FOLDER / "normal_bands.csv",
        np.vstack(blocks),
        "%.4g",
        ",",
        header=title + ",".join(names),
        comments="",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
