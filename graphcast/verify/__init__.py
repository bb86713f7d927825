"""Verify forecasts: scores, spectra, cyclone tracks and extremes."""

from graphcast.verify.align.alignment import normals_for
from graphcast.verify.align.comparable import matching, scorable
from graphcast.verify.display import ShownRanks, ShownScore, shown_power, unit_of_score
from graphcast.verify.evaluation import Evaluation
from graphcast.verify.events.best_tracks import read_best_tracks, same_storm, storms_between
from graphcast.verify.events.cyclone_errors import cyclone_errors, cyclone_summary
from graphcast.verify.events.cyclones import find_lows, track, track_errors, track_together
from graphcast.verify.events.extremes import TEMPERATURE, Extreme, threshold_at, thresholds
from graphcast.verify.events.lows import PRESSURE, Criteria
from graphcast.verify.events.storm_tracks import storm_tracks
from graphcast.verify.events.strikes import strike_probability
from graphcast.verify.metrics.budgets import physics
from graphcast.verify.metrics.density import PIXELS
from graphcast.verify.metrics.probabilities import fair_spread, spread_over_error
from graphcast.verify.metrics.spectra import zonal_spectrum
from graphcast.verify.regions import REGIONS, region_title
from graphcast.verify.tables import one_field, scorecard, share_won, verdict, write_csv

# These are public. The other names serve the page, and may change.
__all__ = [
    "Criteria",
    "Evaluation",
    "cyclone_errors",
    "cyclone_summary",
    "fair_spread",
    "find_lows",
    "physics",
    "read_best_tracks",
    "scorecard",
    "share_won",
    "spread_over_error",
    "storm_tracks",
    "strike_probability",
    "thresholds",
    "track",
    "track_errors",
    "zonal_spectrum",
]
