"""Paths of the bundled models and their simulated weather, which `scripts/build_demo.py` makes."""

from pathlib import Path

MODELS = {"demo": Path(__file__).parent / "model", "demo-wn2": Path(__file__).parent / "model-wn2"}
WEATHER = Path(__file__).parent / "weather.nc"
CLIMATOLOGY = Path(__file__).parent / "climatology.nc"
THRESHOLDS = Path(__file__).parent / "thresholds.nc"
RESPONSES = Path(__file__).parent / "responses.nc"  # the simulator's, to the presets
OTHER_BUMPS = Path(__file__).parent / "other_bumps.nc"  # the same to warm bumps on other dates
DICTIONARY = Path(__file__).parent / "dictionary.nc"  # features of the middle layer
