"""Counts of operations and estimates of energy, against the paper's tables."""

import json

import pytest

from evsnn_core import Reconstructor
from evsnn_core.network.architectures import ARCHITECTURES
from evsnn_core.network.energy import (
    ADD_J,
    E2VID_OPERATIONS,
    MULTIPLY_ADD_J,
    count_operations,
    overall_rate,
)
from support import HEIGHT, WIDTH, evsnn, joined

TABLE_5 = {
    "evsnn": (0.2479, 0.2459, 0.1352, 0.1174, 0.1241, 0.1308, 0.1905, 0.3338, 0.3580),
    "pa-evsnn": (0.2444, 0.2308, 0.1339, 0.1183, 0.1098, 0.1200, 0.1983, 0.3573, 0.3081),
}


@pytest.mark.parametrize(
    ("network", "expected"),
    [
        ("evsnn", (0.2642, 16.12e9, 0, 3.83e-3, 19.36, 24.15)),
        ("pa-evsnn", (0.2511, 16.35e9, 1.49e9, 10.55e-3, 7.75, 8.76)),
    ],
)
def test_the_papers_spike_rates_give_its_tables_5_to_7(network, expected):
    graph = ARCHITECTURES[network]().graph
    operations = count_operations(graph, 240, 180)
    rate = overall_rate(graph, dict(zip(operations.neurons, TABLE_5[network], strict=True)))
    energy_j = operations.papers_energy_j(rate)
    real = operations.real_synapses
    rivals = operations.synapses, E2VID_OPERATIONS["e2vid_lstm"]
    savings = [count * MULTIPLY_ADD_J / energy_j for count in rivals]
    found = rate, operations.synapses - real, real, energy_j, *savings
    assert found == pytest.approx(expected, rel=0.01)


def test_evsnn_has_the_papers_parameters():
    assert ARCHITECTURES["evsnn"]().graph.parameters == 4_408_546


def test_the_command_gives_measured_rates_for_a_step_and_a_frame(bag):
    figures = json.loads(evsnn("energy", bag, "--model=evsnn", "--json").stdout)
    assert len(figures["spike_rates"]) == 9 and 0 < figures["spike_rate"] < 0.5
    papers_j = figures["spiking_operations"] * figures["spike_rate"] * ADD_J
    assert figures["papers_frame_energy_mj"] == pytest.approx(5e3 * papers_j)
    assert "estimate" in evsnn("energy", bag).output


def test_the_default_model_is_mostly_spikes_and_a_tenth_of_evsnns_energy(model, views):
    operations = count_operations(model.graph, 240, 180)
    rates = Reconstructor(WIDTH, HEIGHT, model).push(joined(views))[-1].spike_rates
    assert operations.real_synapses < operations.synapses / 5
    assert operations.energy_j(dict.fromkeys(rates, 0)) < operations.energy_j(rates) < 0.38e-3
