import numpy as np
import xarray as xr


def test_a_later_step_is_traced_on_the_forecast(tiny):
    model, weather = tiny.model(), tiny.weather()
    forecast = model.forecast(weather, steps=2).squeeze("time")
    valid = (forecast.time + forecast.prediction_timedelta).values
    fed_back = (
        forecast.drop_vars("time").rename(prediction_timedelta="time").assign_coords(time=valid)
    )
    statics = weather[list(model.channels.task.static_inputs)]

    third = model.trace(weather, step=3)
    assert third.mesh_nodes.dims == ("layer", "node", "channel")
    np.testing.assert_allclose(
        third.mesh_nodes, model.trace([fed_back, statics]).mesh_nodes, atol=1e-5
    )


def test_zonal_weather_draws_no_response(tiny):
    weather = tiny.weather()
    zonal = weather.map(lambda v: xr.zeros_like(v) + v.mean("longitude") if "time" in v.dims else v)
    assert tiny.model().trace(zonal).response.max() < 1e-3
    assert tiny.model().trace(weather).response.median() > 0.05


def test_responses_are_departures_from_the_reference(tiny):
    trace = tiny.model().trace(tiny.weather())
    departure = (trace.mesh_nodes - trace.reference_nodes).values
    np.testing.assert_allclose(trace.response, np.linalg.norm(departure, axis=2), atol=1e-5)
    updates = np.linalg.norm(np.diff(departure, axis=0), axis=2)
    np.testing.assert_allclose(trace.update_response[1:], updates, atol=1e-5)
