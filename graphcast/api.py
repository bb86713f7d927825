"""Define the public `Model` class, and `load`, which creates one."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
import torch
import xarray as xr

from graphcast._util.errors import check_path, python_number
from graphcast._util.literals import Method
from graphcast.forecast.ensemble import Ensemble
from graphcast.forecast.request import Request
from graphcast.graph.sphere import Grid, Place
from graphcast.model.changes import Changes, Numbers, as_changes, changed_step, layers_of, runs_of
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.forecaster import Forecaster
from graphcast.model.module import Module
from graphcast.model.networks.summary import block_table
from graphcast.model.signals import Site
from graphcast.model.step import Step
from graphcast.place.cities import find
from graphcast.probe.experiments.runs import as_runs, experiment
from graphcast.probe.features.activation_store import ActivationRequest, write_activations
from graphcast.probe.features.activations import collect
from graphcast.probe.gradients.optimising import optimise_initial
from graphcast.probe.gradients.sensitivity import differentiate
from graphcast.probe.gradients.targets import Target
from graphcast.probe.gradients.training_loss import backpropagate, loss_terms
from graphcast.probe.tracing.attention import attention
from graphcast.probe.tracing.decoding import decode_every_layer
from graphcast.probe.tracing.following import follow
from graphcast.probe.tracing.recording import ZONAL_MEAN, messages_into, trace_against
from graphcast.verify.regions import Region
from graphcast.verify.tuning import tune
from graphcast.weather.opening import Sources, listed, open_forecast
from graphcast.weather.times import Time


class Model(Forecaster):
    """A checkpoint of GraphCast or WeatherNext 2 on a device, to forecast with and look inside.

    `graphcast.load` creates one from a name or a path.

    Args:
        checkpoint: The weights, configuration and statistics, such as `train` returns.
        name: What the model is called in messages and in a forecast's attributes.
        device: Where it runs, such as "cpu" or "cuda:1". The default is CUDA if that works, and
            otherwise the CPU.
        precision: "float32" or "bfloat16". The default is float32, but for GraphCast bfloat16
            on a GPU that has it.

    Attributes:
        name: The name that was given.
        device: The torch device that the network runs on.
        dtype: The torch type that the network computes in.
        checkpoint: The weights, configuration and statistics. They are read-only; see `module`.
        architecture: The sizes of the grid, the mesh and the network.
        channels: The order and normalisation of the network's input and output columns.
    """

    def forecast(
        self,
        weather: Sources,
        init: Time | Iterable[Time] | None = None,
        steps: int = 40,
        *,
        seed: int = 0,
        changes: Changes | Mapping[str, Changes] = (),
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Forecast from one or more initial times, and return the result in memory.

        Args:
            weather: Anything that `open_weather` takes. It needs a frame at each initial time, and
                one 6 hours before.
            init: One or more initial times in UTC, or "latest". The default is the first possible
                one, but the latest for a feed or a named archive. Both are at 00, 06, 12 or 18
                UTC, if the weather can start then.
            steps: The number of 6-hour steps, from 1 to 1,460.
            seed: For WeatherNext 2, whose forecast is member 0 of the ensemble with this seed. Its
                attribute `ensemble_caveat` says so.
            changes: As for `experiment`. A changed forecast is made in float32, and its attribute
                `changes` names them. A dictionary gives the runs of an experiment.
            progress: Whether to show a progress bar. By default a terminal or notebook does.

        Returns:
            A dataset in SI units, on (time, prediction_timedelta, level, latitude, longitude).
            `time` is the initial time, leads start at 6 hours, and levels are in hPa.
        """
        if isinstance(changes, Mapping):
            return self.experiment(
                weather, init, steps, seed=seed, changes=changes, progress=progress
            )
        return self._request(weather, steps, changes, seed=seed).in_memory(init, progress)

    def _request(
        self,
        weather: Sources,
        steps: int,
        changes: Changes,
        ensemble: Ensemble | None = None,
        seed: int = 0,
    ) -> Request:
        own = tuple(as_changes(changes))
        model, steps = self.in_float32() if own else self, python_number(steps)
        return Request(model, listed(weather), steps, ensemble=ensemble, changes=own, seed=seed)

    def ensemble(
        self,
        weather: Sources,
        init: Time | Iterable[Time] | None = None,
        steps: int = 40,
        members: int = 8,
        seed: int = 0,
        *,
        size: float | None = None,
        method: Method | None = None,
        changes: Changes | Mapping[str, Changes] = (),
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Forecast several times with differences, to say how sure the forecast is.

        Args:
            weather: Anything that `open_weather` takes.
            init: One or more initial times, as for `forecast`.
            steps: The number of 6-hour steps.
            members: The number of members, up to 1,000. More leave the first ones as they are.
            seed: With a member's number and initial time, it decides all that is random.
            size: For GraphCast, the perturbation's standard deviation, as a share of each step's
                change. The default is tuned for the demo; `tune_ensemble` finds another model's.
            method: "noise" is WeatherNext 2's own, and "tendencies" perturbs GraphCast's steps.
                "lagged" starts each member 6 hours before the last, and "analyses" takes the
                weather's own members, which is the default if there are any. WeatherNext 2 has its
                noise with every method, and takes its members from its trainings in turn.
            changes: As for `forecast`, in every member. Runs share all that is random.
            progress: Whether to show a progress bar. By default a terminal or notebook does.

        Returns:
            A forecast with the axis `number` first. Its attribute `ensemble_caveat` says if the
            spread has not been tuned.
        """
        ensemble = Ensemble(members, seed, size, method)
        if not isinstance(changes, Mapping):
            return self._request(weather, steps, changes, ensemble).in_memory(init, progress)
        model, runs = self.in_float32(), runs_of(changes)
        requests = {
            name: model._request(weather, steps, own, ensemble) for name, own in runs.items()
        }
        return as_runs({name: own.in_memory(init, progress) for name, own in requests.items()})

    def tune_ensemble(
        self,
        weather: Sources,
        inits: Time | Iterable[Time],
        steps: int = 20,
        members: int = 4,
        *,
        variable: str = "geopotential",
        level: int | None = 500,
        progress: bool | None = None,
    ) -> float:
        """Find the `size` at which an ensemble's spread matches its error, on average over leads.

        It runs the ensemble up to five times, and keeps only the one field in memory.

        Args:
            weather: Anything that `open_weather` takes, with the truth after each initial time.
            inits: The initial times in UTC. Judge the result on other dates.
            steps: The number of 6-hour steps.
            members: The number of members to tune with. The result holds for any number.
            variable: The long or short name of the variable to match, over the globe.
            level: Its pressure level in hPa, if it has levels.
            progress: Whether to show a progress bar. By default a terminal or notebook does.

        Returns:
            The size, for `ensemble` or `--size`.
        """
        ensemble = Ensemble(members, method="tendencies")
        return tune(
            self, weather, inits, python_number(steps), ensemble, (variable, level), progress
        )

    def summary(self, weather: Sources | None = None) -> pd.DataFrame:
        """List the network's blocks, in the order in which a step applies them.

        Args:
            weather: Anything that `open_weather` takes, whose grid decides the `rows`. The default
                is the regular grid of the model's resolution with both poles. For a model that
                takes any grid, it is one that suits the mesh.

        Returns:
            A row for each (stage, block), with what it is `applied_to`, the number of those `rows`,
            its `shape`, its `parameters`, which add up to the checkpoint's, and its
            `checkpoint_name`. `operations` counts a multiplication and an addition for each weight
            of its matrices and each row, as the plain network does them. `attrs` has the sum that
            gives the `inputs`, and the shape of the `grid`.
        """
        grid = None if weather is None else Grid.of(self.fit(weather))
        return block_table(self.architecture, self.channels, grid)

    def follow(
        self, weather: Sources, init: Time | None = None, step: int = 1, *, place: str | Place
    ) -> xr.Dataset:
        """Follow one place's numbers through a step, from its inputs to its forecast.

        It follows the nearest grid point, and the nearest of the three nodes that send to that.
        In bfloat16, one stage's result and the next one's start differ by that rounding.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time, as for `forecast`.
            step: Which 6-hour step of the forecast to follow, counting from 1.
            place: A city, or (latitude, longitude) in degrees.

        Returns:
            A dataset of these variables, in the order in which they are computed.

            - On `input`: `inputs` in SI units, less `input_mean` and over `input_stddev`, are the
              `normalised_inputs`. An MLP makes them the `point_state`, and another makes of that
              the `point_update`, which is added for the decoder.
            - On (layer, edge): each incoming edge's `features`, its `edge_state` and its `sender`
              give, with the `receiver`, a `message`. The receiver and the `message_sum` give a
              `receiver_update`, and `updated` is the receiver plus that. The encoder's and the
              decoder's have the same names after `encoder_` and `decoder_`; see `probe.stage_of`.
            - On `output`: the `normalised_prediction`, times `output_scale` and plus `output_base`,
              is the `prediction` in SI units. The base is the last value, or for a variable that
              is no input its mean.

            An MLP's result NAME comes by way of `NAME_linear` and `NAME_silu` in each `hidden`
            layer, and of `NAME_before_norm`. The last MLP has `output_linear` and `output_silu`.

            WeatherNext 2's layers differ, and an `edge` is a node that is attended to. The step's
            `noise` gives a `noise_scale` and a `noise_offset`, which make the `standardised`
            receiver `normed`. Its `query` and each node's `key` give a `score` and a `weight` on
            (head, edge), where a head has adjacent channels. The weighted `mean_value` of each
            `value` gives the `attention`, which is added. From `feed_forward_normed`, by way of
            `feed_forward_linear` and `feed_forward_gelu`, comes `feed_forward`, which is added too.
            Its encoder reads no receiver, and `encoder_message_sum` is over the `encoder_divisor`.
            A cyclone's presence passes through a sigmoid, and the sea's temperature is NaN on land.
        """
        spot = find(place)
        return follow(Step.of(self, weather, init, python_number(step)), spot.place)

    def trace(
        self,
        weather: Sources,
        init: Time | None = None,
        step: int = 1,
        *,
        changes: Changes = (),
        reference: Time | Changes | Forecaster | Checkpoint = ZONAL_MEAN,
    ) -> xr.Dataset:
        """Record the mesh's latent states and the sizes of all messages during one step.

        A reference step is run beside it. Each `…response` is the Euclidean distance from the same
        quantity in that reference.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time, as for `forecast`.
            step: Which 6-hour step of the forecast to record, counting from 1.
            changes: One change or several, as for `experiment`. They act from the initial time on.
            reference: "zonal mean" for the same step and changes, on the zonal mean of its input.
                Any other is this step of another forecast, in float32: "control" for the one
                without changes, a time for the unchanged one from then, or that run's own changes.
                Another model or checkpoint of the same shape takes the same steps and changes.
                Both get the same noise, unless that is the change.

        Returns:
            A dataset in latent units, in which layer 0 is the encoder's output. It has the raw
            states `mesh_nodes` and `reference_nodes` on (layer, node, channel); `response` and
            `update_response` on (layer, node); `message_length` and `message_response` on (layer,
            edge), which are NaN at layer 0; `encoder_response` on (link); `decoder_response` on
            (latitude, longitude, corner); and `weather_share`, each layer's RMS update response
            divided by its RMS update. WeatherNext 2 has no messages on the mesh, and so no `edge`.
        """
        return trace_against(self, weather, init, python_number(step), changes, reference)

    def messages(
        self, weather: Sources, init: Time | None = None, step: int = 1, *, place: str | Place
    ) -> xr.Dataset:
        """Return the full message vectors that one mesh node receives in each processor layer.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time, as for `forecast`.
            step: Which 6-hour step of the forecast to record, counting from 1.
            place: A city, or (latitude, longitude) in degrees. The nearest mesh node is used.

        Returns:
            `messages` and `reference_messages` on (layer, edge, channel), in latent units, with
            layers from 1. The reference is the same step run on the zonal mean of its input. Each
            edge has the coordinates `sender` and `mesh_level`.
        """
        spot = find(place)
        return messages_into(Step.of(self, weather, init, python_number(step)), spot.place)

    def attention(
        self,
        weather: Sources,
        init: Time | None = None,
        step: int = 1,
        *,
        place: str | Place,
        changes: Changes = (),
    ) -> xr.Dataset:
        """Return where one mesh node of WeatherNext 2 looks in each processor layer.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time, as for `forecast`.
            step: Which 6-hour step of the forecast to record, counting from 1.
            place: A city, or (latitude, longitude) in degrees. The nearest mesh node is used.
            changes: One change or several, as for `experiment`. They act from the initial time on.

        Returns:
            The `weight` on (layer, head, node), with layers from 1. It sums to 1 over the nodes
            that are `attended`, and is 0 elsewhere. With those weights, `distance_km` is the mean
            distance of the nodes, which with equal ones would be the attribute `even_km`.
            `upstream_km` is their mean offset against the input's wind at the node, on the
            attribute's `wind_level`. It is NaN for a model without winds aloft.
        """
        spot = find(place)
        return attention(
            changed_step(self, weather, init, python_number(step), changes), spot.place
        )

    def decode_early(
        self, weather: Sources, init: Time | None = None, step: int = 1, *, changes: Changes = ()
    ) -> xr.Dataset:
        """Decode one step's forecast after each layer, as if the processor had ended there.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time, as for `forecast`.
            step: Which 6-hour step of the forecast to decode, counting from 1.
            changes: One change or several, as for `experiment`. They act from the initial time on.

        Returns:
            A forecast of that one lead in SI units, with the extra axis `layer`. Layer 0 decodes
            the encoder's output, and the last layer is the ordinary forecast.
        """
        chosen = changed_step(self, weather, init, python_number(step), changes)
        self.check_frames(self.architecture.layers + 2, chosen.graph.grid)
        return decode_every_layer(chosen)

    def experiment(
        self,
        weather: Sources,
        init: Time | Iterable[Time] | None = None,
        steps: int = 8,
        *,
        seed: int = 0,
        changes: Changes | Mapping[str, Changes] = (),
        background: str = "forecast",
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Run a control forecast and a forecast with changes, both in float32.

        Args:
            weather: Anything that `open_weather` takes.
            init: One or more initial times, as for `forecast`.
            steps: The number of 6-hour steps.
            seed: As for `forecast`. All runs get the same noise, unless a `probe.Noise` changes it.
            changes: One change, or a list of them for one combined run. A dictionary gives a run
                for each of its names, beside one control. Each change is from `graphcast.probe`, or
                is a function of (step, layer, nodes). The function gets the (node, channel) state
                after each layer, and returns a replacement or None. Its steps count from 1, and its
                layers from 0 for the encoder.
            background: With "forecast", the control is the ordinary forecast. With "steady", both
                runs start from the mean of the nearest 20 days at the initial time's hour, and
                the control stays there.
            progress: Whether to show a progress bar. By default a terminal or notebook does.

        Returns:
            The forecasts in SI units, with the extra axis `run`: "control", and then "experiment"
            or the dictionary's names.
        """
        return experiment(
            self, weather, init, python_number(steps), changes, background, progress, seed
        )

    def sensitivity(
        self,
        weather: Sources,
        init: Time | None = None,
        steps: int = 1,
        *,
        variable: str,
        place: Place | None = None,
        region: Region | None = None,
        level: int | None = None,
        change: bool = False,
        error: bool = False,
        changes: Changes = (),
    ) -> xr.Dataset:
        """Compute the gradient of one forecast value with respect to the two input frames.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time, as for `forecast`.
            steps: The lead of the target value, in 6-hour steps.
            variable: The long or short name of the target's variable.
            place: (latitude, longitude) in degrees. The nearest grid point is the target.
            region: Or a name or (south, north, west, east), whose area mean is the target.
            level: The target's pressure level in hPa, or None for a surface variable.
            change: Whether the target is the forecast value minus its initial value.
            error: Whether the target is the root-mean-square error against the weather, by default
                over the globe.
            changes: One change or several, as for `experiment`. They act from the initial time on.

        Returns:
            The gradient for each input variable that the model also predicts, on (time, [level,]
            latitude, longitude), in the target's SI unit per SI unit of that input. The coordinate
            `NAME_stddev` holds each input's standard deviation.
        """
        target = Target.of(variable, level, place, region, change, error)
        return differentiate(self, weather, init, python_number(steps), target, changes)[0]

    def attribute(
        self,
        weather: Sources,
        init: Time | None = None,
        steps: int = 1,
        *,
        variable: str,
        place: Place | None = None,
        region: Region | None = None,
        level: int | None = None,
        error: bool = False,
        changes: Changes = (),
    ) -> xr.Dataset:
        """Estimate how much each message, layer and mesh level contributes to one forecast value.

        A message's contribution is what the value would lose without it, to first order.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time, as for `forecast`.
            steps: The lead of the target value, in 6-hour steps.
            variable: The long or short name of the target's variable.
            place: (latitude, longitude) in degrees. The nearest grid point is the target.
            region: Or a name or (south, north, west, east), whose area mean is the target.
            level: The target's pressure level in hPa, or None for a surface variable.
            error: Whether the target is the root-mean-square error against the weather.
            changes: One change or several, as for `experiment`. They act from the initial time on.

        Returns:
            The contributions in the target's SI unit, by `step` and with a trace's coordinates:
            `encoder` by link, `processor` by layer and edge, and `decoder` by grid point and
            corner. On (step, layer, edge_level), `net` is the processor's sum, and `share` its
            share of the absolute sum. `share_by_layer` and `share_by_level` add those up.
            WeatherNext 2 has in their place each node's `attention`, on (step, layer, node), and
            its `share_by_layer`.
        """
        target = Target.of(variable, level, place, region, False, error)
        return differentiate(
            self, weather, init, python_number(steps), target, changes, messages=True
        )[1]

    def loss(self, forecast: Sources, weather: Sources) -> xr.Dataset:
        """Compute the training loss of a forecast, as `train.Loss` does, and take it apart.

        Args:
            forecast: Anything that `open_forecast` takes, with all that this model predicts.
            weather: Anything that `open_weather` takes, with the truth at each lead.

        Returns:
            The `loss` of each initial time and lead, which is the sum of its `terms` on (output,
            latitude). A term is the mean `squared_error` along that latitude, in standard
            deviations of a 6-hour change, times `area_weight`, `level_weight` and
            `variable_weight`. The terms of a variable without a truth are NaN, and are left out.
            WeatherNext 2 has the `crps` in place of `squared_error`: the fair one of an ensemble,
            and the absolute error of a single forecast.
        """
        return loss_terms(self, open_forecast(forecast), weather)

    def backpropagate(
        self, weather: Sources, init: Time | None = None, steps: int = 12
    ) -> xr.Dataset:
        """Measure the gradient of the last step's training loss at each earlier step.

        Args:
            weather: Anything that `open_weather` takes, with the truth at the last step.
            init: The initial time, as for `forecast`.
            steps: The number of 6-hour steps to unroll, in float32.

        Returns:
            That `loss`, and its `gradient_size` with respect to the state at each lead from 0. The
            size is the Euclidean length over all points and levels of the variables that are fed
            back, each in standard deviations of its 6-hour change.
        """
        return backpropagate(self, weather, init, python_number(steps))

    def optimise_initial(
        self,
        weather: Sources,
        init: Time | None = None,
        steps: int = 12,
        *,
        iterations: int = 15,
        rate: float = 0.05,
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Find the two input frames that would have given the best forecast, in hindsight.

        Args:
            weather: Anything that `open_weather` takes, with the truth at every step.
            init: The initial time, as for `forecast`.
            steps: The number of 6-hour steps over which the paper's loss is minimised.
            iterations: The number of Adam's updates.
            rate: Adam's learning rate, in standard deviations of a 6-hour change.
            progress: Whether to show a progress bar. By default a terminal or notebook does.

        Returns:
            The frames with the lowest loss and the static fields, as weather to forecast from. The
            attribute `loss` has the loss before the first iteration, and after each.
        """
        steps, iterations, rate = map(python_number, (steps, iterations, rate))
        return optimise_initial(self, weather, init, steps, iterations, rate, progress)

    def activations(
        self,
        weather: Sources,
        inits: Time | Iterable[Time] | None = None,
        layers: Numbers | None = None,
        *,
        site: Site = "mesh_nodes",
        out: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Collect the values at one site of the network, in the first step from many dates.

        Args:
            weather: Anything that `open_weather` takes.
            inits: The initial times in UTC. The default is all that local data has.
            layers: One layer or several, where 0 is the encoder. The default is all of the site's.
            site: Any site that a `probe.Hook` takes.
            out: A Zarr store to write a date at a time. An unfinished one is resumed.
            overwrite: Whether to replace an earlier store of activations at `out`.
            progress: Whether to show a progress bar. By default a terminal or notebook does.

        Returns:
            A dataset whose one variable is named for the site, such as `mesh_nodes` on (time,
            layer, node, channel), in latent units. With `out`, it is read lazily from there.
        """
        if out is None:
            return collect(self, weather, inits, site, layers, progress)
        check_path(out=out)
        layers = layers_of(site, layers, self.architecture)
        request = ActivationRequest(self, listed(weather), 1, site=site, layers=layers)
        return write_activations(request, inits, Path(out).expanduser(), overwrite, progress)

    def module(self, weather: Sources, *, recompute: bool | None = None) -> Module:
        """Return a copy of the network as a `torch.nn.Module`, to train or to differentiate.

        Args:
            weather: Anything that `open_weather` takes. Only its grid is used.
            recompute: Whether the backward pass computes the layers again, to save memory. By
                default it does if a step's activations take over 2 GB, or half of a GPU.

        Returns:
            The module, in float32 on this model's device. Changing it leaves the model as it is.
        """
        return Module(self, self.graph(weather), recompute)


def load(
    model: str | os.PathLike[str],
    *,
    stats: str | os.PathLike[str] | None = None,
    device: str | torch.device | None = None,
    precision: str | None = None,
) -> Model:
    """Load a model by its name or its path.

    Args:
        model: A bundled model, which is "demo" or "demo-wn2"; an official GraphCast, which is
            "small", "operational" or "graphcast"; an official WeatherNext 2, which is
            "weathernext2-mini", "weathernext2" or "weathernext-cyclones"; a folder with
            `params.npz`, and `stats/` or `config.json`; or an `.npz` checkpoint. An official model
            is downloaded once, into GRAPHCAST_HOME.
        stats: The folder of the statistics or configuration, if they are not near the checkpoint.
        device: Where it runs, such as "cpu" or "cuda:1". The default is CUDA if that works, and
            otherwise the CPU.
        precision: "float32" or "bfloat16". The default is float32, but for GraphCast bfloat16
            on a GPU that has it.

    Returns:
        The model, ready to forecast.
    """
    return Model.load(model, stats, device, precision)
