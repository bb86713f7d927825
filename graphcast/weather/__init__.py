"""Open weather files and stores, describe their variables, and fit them to a model."""

from graphcast.weather.climatology import day_and_hour
from graphcast.weather.derived import (
    RECIPES,
    SURFACE_WIND,
    TRANSPORT,
    WIND,
    derive,
    is_aloft,
    levels_of,
    why_not,
)
from graphcast.weather.grids import MEMBER, PLANE, is_global, on_grid_of
from graphcast.weather.meaning import meanings
from graphcast.weather.opening import CALIBRATION, Source, Sources, listed
from graphcast.weather.origin import CREDIT, credited
from graphcast.weather.provenance import is_remote, with_left_out
from graphcast.weather.sources.archives import STORES, analysis_of
from graphcast.weather.sources.cases import Case, source_for
from graphcast.weather.sources.feeds import FEEDS
from graphcast.weather.sources.locate import short_name
from graphcast.weather.sources.transfer_size import at_times, fetching
from graphcast.weather.starts import (
    LATEST,
    age_of,
    feed_of,
    is_latest,
    latest_start,
    offline_note,
    synoptic,
)
from graphcast.weather.terrain import started_from
from graphcast.weather.times import (
    DAY,
    HOUR,
    LEAD,
    STEP,
    Time,
    format_lead,
    format_time,
    leads,
    parse_period,
    parse_time,
)
from graphcast.weather.variables import (
    Unit,
    Variable,
    describe,
    field_name,
    in_table_order,
    presented,
)
