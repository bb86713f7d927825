"""The Forecast tab: what does the model predict?"""

from graphcast_explorer.views.forecast.view import ForecastView

__all__ = ["ForecastView"]
