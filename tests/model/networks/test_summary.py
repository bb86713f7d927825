"""The table of blocks agrees with the weights, with the published counts and with torch."""

import pytest
from torch.utils.flop_counter import FlopCounterMode

from graphcast import InputError, probe
from graphcast.model import PlainGraphCast, Step


def test_the_blocks_hold_every_weight_and_the_plain_networks_operations(case):
    model, weather = case.model(), case.weather()
    table, weights = model.summary(weather), model.checkpoint.weights
    assert table.parameters.sum() == model.checkpoint.parameter_count
    for block in table.itertuples():
        own = [w for name, w in weights.items() if name.startswith(f"{block.checkpoint_name}_")]
        assert sum(w.size for w in own) == block.parameters
    assert table.loc["decoder", "unused"].operations == 0
    step = Step.of(model, weather)
    with FlopCounterMode(display=False) as counter:
        PlainGraphCast(model.checkpoint, step.graph)(step.inputs())
    assert table.operations.sum() == counter.get_total_flops()
    assert probe.summary(case.folder).equals(model.summary())


@pytest.mark.parametrize(
    ("name", "inputs", "nodes", "links", "parameters"),
    [
        ("small", "(5 + 6 × 13) × 2 + 5 × 3 + 5 = 186", 10_242, 101_892, 35_979_347),
        ("operational", "(4 + 6 × 13) × 2 + 5 × 3 + 5 = 184", 40_962, 1_618_745, 35_977_299),
        ("graphcast", "(5 + 6 × 37) × 2 + 5 × 3 + 5 = 474", 40_962, 1_618_745, 36_348_131),
    ],
)
def test_the_official_sizes_need_no_weights(name, inputs, nodes, links, parameters):
    table = probe.summary(name)
    assert (table.attrs["inputs"], table.parameters.sum()) == (inputs, parameters)
    assert (table.rows["encoder", "update"], table.rows["encoder", "message"]) == (nodes, links)


def test_the_sum_of_the_inputs_is_right(case):
    terms, count = case.model().channels.input_sum.split(" = ")
    assert eval(terms.replace("×", "*")) == int(count) == case.model().channels.input_width


def test_a_module_prints_its_blocks(tiny):
    model = tiny.model()
    printed, table = str(model.module(tiny.weather())), model.summary(tiny.weather())
    assert f"{model.checkpoint.parameter_count:,} parameters" in printed
    assert all(shape in printed for shape in table["shape"])
    assert all(f"{count:,}" in printed for count in table.operations)


def test_an_unknown_model_is_refused():
    with pytest.raises(InputError, match="There is no model"):
        probe.summary("graphcats")
