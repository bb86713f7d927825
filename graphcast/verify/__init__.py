"""Verify forecasts: scores, spectra, cyclone tracks and extremes."""

from graphcast.verify.best_tracks import read_best_tracks
from graphcast.verify.cyclones import find_lows, track, track_errors
from graphcast.verify.evaluation import Evaluation
from graphcast.verify.extremes import thresholds
from graphcast.verify.lows import Criteria
from graphcast.verify.spectra import zonal_spectrum
from graphcast.verify.tables import scorecard, share_won

__all__ = [
    "Criteria",
    "Evaluation",
    "find_lows",
    "read_best_tracks",
    "scorecard",
    "share_won",
    "thresholds",
    "track",
    "track_errors",
    "zonal_spectrum",
]
