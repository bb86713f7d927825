"""Rebuild the coastlines from Natural Earth, as the npm package `world-atlas` has them.

npm pack world-atlas@2 && tar xzf world-atlas-*.tgz
python scripts/build_coastlines.py package/land-110m.json
"""

import json
import sys
from pathlib import Path

import numpy as np

OUT = Path(__file__).parents[1] / "graphcast/plot/coastlines.npy"


def main(topojson: Path) -> None:
    topology = json.loads(topojson.read_bytes())
    transform = topology["transform"]
    lines = []
    for arc in topology["arcs"]:
        points = np.cumsum(arc, axis=0) * transform["scale"] + transform["translate"]
        lines += [points, np.full((1, 2), np.nan)]
    np.save(
        OUT, np.concatenate(lines, dtype=np.float32)
    )  # (longitude, latitude), NaN between lines


if __name__ == "__main__":
    main(Path(sys.argv[1]))
