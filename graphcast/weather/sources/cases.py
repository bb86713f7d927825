"""Famous weather events, all after the training years of GraphCast and GraphCast_small."""

from dataclasses import dataclass

from graphcast.graph.sphere import Place


@dataclass(frozen=True)
class Case:
    """A famous event, and the forecast that shows it. `CASES` holds them by name.

    Args:
        title: The event's name.
        story: One sentence on what happened.
        init: The initial time in UTC.
        days: The length of the forecast.
        variable: The long name of the variable that shows the event.
        place: The middle of the region, as (latitude, longitude) in degrees.
        radius_km: The radius of the region.
    """

    title: str
    story: str
    init: str
    days: int
    variable: str
    place: Place
    radius_km: int


_PRESSURE, _HEAT = "mean_sea_level_pressure", "2m_temperature"
# fmt: off
CASES = {
    "ian": Case("Hurricane Ian", "Landfall in Florida on 28 September 2022.",
                "2022-09-25T00", 5, _PRESSURE, (26.7, 277.8), 1700),
    "eunice": Case("Storm Eunice", "Crossed Britain and the Low Countries on 18 February 2022.",
                   "2022-02-15T00", 5, _PRESSURE, (52.0, 355.0), 2000),
    "heatwave": Case("Pacific Northwest heat", "Lytton, Canada, reached 49.6 °C on 29 June 2021.",
                     "2021-06-24T00", 7, _HEAT, (50.2, 238.4), 1700),
    "hagibis": Case("Typhoon Hagibis", "Landfall south-west of Tokyo on 12 October 2019.",
                    "2019-10-08T00", 5, _PRESSURE, (32.0, 138.0), 2000),
    "texas": Case("Texas freeze", "Arctic air reached the Gulf coast on 15 February 2021.",
                  "2021-02-10T00", 7, _HEAT, (32.8, 263.2), 2000),
    "ahr": Case("Ahr valley flood", "Extreme rain in Germany and Belgium on 14 July 2021.",
                "2021-07-12T00", 3, "total_precipitation_6hr", (50.4, 6.9), 1300),
}
# fmt: on


def source_for(levels: tuple[int, ...]) -> str:
    """Return the name of the ERA5 store to use for a model with these levels.

    ARCO-ERA5 is three times as much to read, so it is used only where its levels are needed.
    """
    return "wb2-era5" if len(levels) <= 13 else "arco-era5"
