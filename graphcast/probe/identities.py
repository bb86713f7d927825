"""Pin the stored names of this package's changes, targets and dictionaries."""

from graphcast._util.identity import pin
from graphcast.probe.changes.ablations import Scale, Silence, Skip
from graphcast.probe.changes.dynamics import Butterfly, Heating, Vortex, Warming
from graphcast.probe.changes.increments import Add, Bump
from graphcast.probe.changes.patching import Patch
from graphcast.probe.changes.steady import Steady
from graphcast.probe.changes.steering import Steer
from graphcast.probe.features.dictionary import Dictionary
from graphcast.probe.gradients.targets import ErrorTarget, Target

pin(Add, "Add", "dataset", "every_step")
pin(Bump, "Bump", "place", "amount", "radius_km", "variable", "level")
pin(Butterfly, "Butterfly", "size")
pin(Heating, "Heating", "place", "kelvin_per_day")
pin(Patch, "Patch", "source_init", "layer", "part", "place", "radius_km", "steps")
pin(Scale, "Scale", "channels", "layer", "factor", "place", "radius_km")
pin(Silence, "Silence", "levels", later=["layers", "region", "place", "radius_km"])
pin(Skip, "Skip", "layers", later=["region", "place", "radius_km"])
pin(Steady, "Steady", "mean")
pin(Steer, "Steer", "features", "feature", "factor", "place", "radius_km")
pin(Vortex, "Vortex", "place", "depth_hpa", "radius_km", "wind")
pin(Warming, "Warming", "kelvin")

pin(Target, "Target", "variable", "level", "place", "change")
pin(ErrorTarget, "ErrorTarget", "variable", "level", "place", "change")
pin(
    Dictionary,
    "Dictionary",
    *("encoder", "decoder", "centre", "active", "layer", "model", "model_digest", "period"),
    later=["decodes_raw"],
)
