"""The stops of the tour: a view of the live model, and two sentences with its own figures."""

from dataclasses import dataclass
from typing import Any

from graphcast.probe import usual_fields
from graphcast.weather import STEP
from graphcast_explorer.analysis.features import Study
from graphcast_explorer.session.run import Run

STEPS = 20  # of the forecast that the stops show


@dataclass(frozen=True)
class Stop:
    title: str
    link: str
    sentences: str

    def words(self, run: Run) -> dict[str, str]:
        pairs = f"{{smooth}}&enlarged=&{self.link}".format(**_figures(run)).split("&")
        return dict(pair.split("=") for pair in pairs if pair)

    def text(self, run: Run | None) -> str:
        return self.sentences.format(**_figures(run)) if run else ""


_QUICK_WEIGHTS = 2_000_000
_INSIDE = "tab=Layers&lens=Messages&place=45,320&lead=0&enlarged=picture"
_ERRORS = "tab=Errors&place=&dates=1&against=Persistence&region=global&run={steps}"
STOPS = (
    Stop(
        "The inputs",
        "tab=Forecast&detail.show=Control&extras=Contours&projection=Robinson&place=&lead=0",
        "GraphCast is given the {kind} of now and six hours ago: {inputs:,} numbers at each of "
        "{points:,} points. It has no equations of physics, only {weights:,} learned weights.",
    ),
    Stop(
        "Why a mesh",
        "tab=Mesh&mode=Crowding&enlarged=globe&mesh=the model's&grid=the model's&place=",
        "A grid of latitudes and longitudes crowds its points at the poles, and stretches them at "
        "the equator. So the model thinks on {nodes:,} evenly spread nodes, where one rule can "
        "serve everywhere.",
    ),
    Stop(
        "The multi-mesh",
        "tab=Mesh&mode=Reach&mesh=the model's&grid=the model's&place=45,320&detail.layer={middle}",
        "On a fine mesh alone, a storm's influence would creep from node to node. The "
        "multi-mesh keeps the long edges of all {levels} of its levels, and crosses an ocean in a "
        "hop or two.",
    ),
    Stop(
        "The encoder",
        _INSIDE + "&stage=0&close_up=1",
        "Each grid point sends a message to the nodes near it. A node sums what it hears into "
        "{channels} numbers, which are all that it knows of the weather.",
    ),
    Stop(
        "The processor",
        _INSIDE + "&stage={middle}&close_up=0&detail.mesh_level=All levels&detail.raw=0",
        "In each of {layers} layers, every edge carries a message, and every node updates itself "
        "from their sum. These are the messages of layer {middle} that respond most to the day's "
        "weather.",
    ),
    Stop(
        "The decoder",
        _INSIDE + "&stage={decoder}&close_up=1",
        "Each grid point hears from the three nodes around it. From that and its own state, it "
        "predicts how its weather changes in the next six hours.",
    ),
    Stop(
        "The rollout",
        "tab=Forecast&detail.show=Control&extras=Contours&projection=Robinson&place="
        "&run={steps}&lead=0&play=1",
        "Each prediction becomes the input of the next step, so {steps} steps make {days} days. "
        "After the first two frames, the model sees only its own weather.",
    ),
    Stop(
        "Errors",
        _ERRORS + "&mode=Maps&enlarged=right&lead={judged}",
        "Small errors grow at each step, fastest along the storm tracks. This is the forecast less "
        "the truth, after {judged} hours.",
    ),
    Stop(
        "Blurring",
        _ERRORS + "&mode=Spectra&enlarged=spectra&lead={judged}&{grainy}",
        "Training on squared error rewards the average of all that might happen, which is smooth. "
        "Under the truth's curve, the forecast has blurred; above it, it has added noise.",
    ),
    Stop(
        "An experiment",
        "tab=Experiments&kind=Add a bump&place=45,310&steps={steps}&run={steps}&lead=24&{warm}"
        "&detail.length=12&detail.close_up=1&enlarged=difference&experiment=1",
        "Change the weather a little over the Atlantic, and forecast again. An atmosphere carries "
        "the difference downstream, so this tests whether the model has learned its physics.",
    ),
    Stop(
        "Features",
        "tab=Layers&surface=Globe&place=&run={steps}&lead=0&enlarged=picture&{features}",
        "Each of a node's {channels} numbers mixes many things. A sparse autoencoder rewrites them "
        "as features, few of which fire at once, and we can test whether one follows a field.",
    ),
    Stop(
        "How sure is it?",
        "tab=Forecast&detail.show=Spaghetti&extras=&projection=Robinson&place=&steps={steps}"
        "&run={steps}&lead={hours}&enlarged=map&{members}",
        "GraphCast gives one forecast, but we can run it many times, and let each step's change be "
        "a little too large here and too small there. {doubt}",
    ),
    Stop(
        "The limits",
        _ERRORS + "&mode=Skill&enlarged=rmse&lead={judged}",
        "A forecast is of use for as long as it beats {guesses}. This one has no laws of "
        "conservation, knows only {world}, needs a conventional analysis to start from, and "
        "doubts only as much as it is tuned to.",
    ),
)


def _figures(run: Run) -> dict[str, Any]:
    size, is_simulated = run.model.architecture, bool(run.data.weather.attrs.get("simulated"))
    truth = (run.data.weather.time.values[-1] - run.init) // STEP
    is_quick = run.model.checkpoint.parameter_count < _QUICK_WEIGHTS and run.grid.size < 10_000
    jet = "detail.search=wind_speed" if "wind_speed" in usual_fields(run.fitted) else ""
    return {
        # A larger model's members take long, so the sidebar first says how long.
        "members": "members=8" if is_quick else "members=8&ensemble=0",
        "doubt": "Where these members part, the weather is in doubt."
        if is_quick
        else "Run forecast adds eight such members, each of which takes as long as the forecast.",
        "hours": 6 * STEPS,
        "kind": "simulated weather" if is_simulated else "weather",
        "world": "a simulated Earth" if run.data.is_demo else "the climate it was trained on",
        "smooth": _field(run, "geopotential", 500),
        "warm": _field(run, "temperature", 500),
        "grainy": _field(run, "specific_humidity", 700),
        "features": f"lens=Features&play=1&{jet}"
        if Study(run.pairing).is_possible
        else "lens=Nodes&detail.quantity=Channel",
        "guesses": "the guess that nothing changes"
        if run.data.climatology is None
        else "two guesses: that nothing changes, and the seasonal mean",
        "inputs": run.model.channels.input_width,
        "points": run.grid.size,
        "weights": run.model.checkpoint.parameter_count,
        "nodes": len(size.mesh.nodes),
        "levels": size.mesh.refinements + 1,
        "channels": size.latent_size,
        "layers": size.layers,
        "middle": min(3, size.layers),
        "decoder": size.layers + 1,
        "steps": STEPS,
        "days": STEPS // 4,
        "judged": 6 * max(1, min(truth, STEPS)),  # the last lead that has a truth
    }


def _field(run: Run, name: str, level: int) -> str:
    """A model that lacks it stays with the chosen one."""
    if name not in run.layout:
        return ""
    levels = run.model.channels.task.pressure_levels
    return f"variable={name}&level={min(levels, key=lambda own: abs(own - level))}"
