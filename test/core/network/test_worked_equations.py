"""Both engines against values that were worked out from the paper's equations.

Eq. 1   V = V + (X - V) / tau, with a spike and a reset if V reaches 1. Here tau is 2.
Eq. 2   The same without spikes. The output is V.
Eq. 3   1 / tau = sigmoid(linear(the largest current, the rate of input spikes))
"""

import math

import numpy as np
import pytest

from evsnn_core.camera.voxel import InputSpec
from evsnn_core.engines import create_engine
from evsnn_core.network.architectures import evsnn, pa_evsnn
from evsnn_core.network.graph import NORM_EPSILON, VOXELS, Graph, Layer, Neuron, Source
from evsnn_core.network.model import Model
from support import needs_training_extra


@pytest.fixture(params=["sparse", "dense"])
def run(request):
    """Gives the images and the spike counts of a graph that is stepped on each picture in turn."""
    if request.param == "dense":
        needs_training_extra()

    def run(graph, weights, pictures):
        voxels = np.array(pictures, np.float32)[..., None]
        model = Model(graph, InputSpec(bins=5, standardize=False), weights)
        engine = create_engine(model, *voxels.shape[1:3], request.param, threads=1)
        images = []
        counts = []
        for one in voxels:
            output = engine.step(one)
            images.append(output.image.copy())
            counts.append(output.spike_counts.copy())
        return np.array(images), np.array(counts)

    return run


def blank_weights(graph):
    """No synapses, and norms that change nothing."""
    weights = {name: np.zeros(shape, np.float32) for name, shape in graph.weight_shapes().items()}
    for name, array in weights.items():
        if name.endswith("norm.weight"):
            array[:] = 1
        elif name.endswith("norm.running_var"):
            array[:] = 1 - NORM_EPSILON
    return weights


def connect(weights, row, *gains):
    """Join the first channel of each of the row's inputs to its own, at the kernel's centre."""
    kernel = weights[f"{row}.weight"]
    _, fan_in, side, _ = kernel.shape
    kernel[0, :: fan_in // len(gains), side // 2, side // 2] = gains


def two_rows(first_neuron, second_neuron=None):
    first = Layer("first", (Source(VOXELS),), 1, 1, neuron=first_neuron)
    second = Layer("second", (Source("first"),), 1, 1, neuron=second_neuron)
    graph = Graph(1, (first, second))
    weights = blank_weights(graph)
    connect(weights, "first", 1)
    connect(weights, "second", 1)
    return graph, weights


CURRENTS = [3, 1.5, 0, 1.75, 0.5]
NEURONS = {
    # V before each reset is 1.5, 1, 0, 0.875 and 0.6875. Exactly 1 is enough.
    "lif, as released": (Neuron("lif", reset="subtract"), [1, 1, 0, 0, 0]),
    # 1.5, 0.75, 0.375, 1.0625 and 0.25.
    "lif, as in the paper": (Neuron("lif", reset="zero"), [1, 0, 0, 1, 0]),
    # Without a leak: 3, 1.5, 0, 1.75 and 0.5.
    "if": (Neuron("if", reset="zero"), [1, 1, 0, 1, 0]),
    "mp_lif": (Neuron("mp_lif"), [1.5, 1.5, 0.75, 1.25, 0.875]),
    "mp_lif, with a tau of 4": (Neuron("mp_lif", tau=4), [3 / 4, 15 / 16, 45 / 64, 247 / 256]),
    "mp_if": (Neuron("mp_if"), [3, 4.5, 4.5, 6.25, 6.75]),
}


@pytest.mark.parametrize("name", NEURONS)
def test_one_neuron(run, name):
    neuron, outputs = NEURONS[name]
    pictures = [[[current]] for current in CURRENTS[: len(outputs)]]
    images, _ = run(*two_rows(neuron), pictures)
    np.testing.assert_allclose(images.ravel(), outputs, atol=1e-6)


def test_an_amp_neuron_takes_its_time_constant_from_its_input(run):
    graph, weights = two_rows(Neuron("lif"), Neuron("amp"))
    connect(weights, "second", 2)
    weights["second.tau_hidden.weight"][:2] = [[0.5, 4], [-1, 0]]
    weights["second.tau_output.weight"][0, :2] = [math.log(3) / 2, 5]
    images, _ = run(graph, weights, [[[2, 0, 0, 0]], [[0, 0, 0, 0]]])
    # One of four pixels spikes, so the largest current is 2 and the rate is 1/4. The hidden units
    # are 2 and 0, and 1 / tau is sigmoid(log 3) = 3/4. Without spikes it is sigmoid(0) = 1/2.
    np.testing.assert_allclose(images[:, 0], [[1.5, 0, 0, 0], [0.75, 0, 0, 0]], atol=1e-6)


def test_a_strided_convolution_and_bilinear_upsampling(run):
    down = Layer("down", (Source(VOXELS),), 1, 3, stride=2)
    up = Layer("up", (Source("down"),), 1, 1, upsample="bilinear")
    graph = Graph(1, (down, up))
    weights = blank_weights(graph)
    weights["down.weight"][0, 0] = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    connect(weights, "up", 1)
    images, _ = run(graph, weights, [[[1, 2, 3, 4], [5, 6, 7, 8]]])
    # 5*1 + 6*2 + 8*5 + 9*6 = 111, and 4*2 + 5*3 + 6*4 + 7*6 + 8*7 + 9*8 = 217.
    # The new pixels between them lie a quarter of the way from each.
    np.testing.assert_allclose(images[0], [[111, 137.5, 190.5, 217]] * 2, atol=1e-4)


# The whole networks get even pictures and one synapse for each input of a row. All pixels of a row
# then do the same, and the network is a chain of single neurons.
EVEN_PICTURES = [np.full((8, 8), level) for level in (3, 0, 1.5, 1.5)]
BACKBONE = {
    # The gains of the inputs, the row's pixels, and its spikes. V is given before each reset.
    "head": ([1], 64, [1, 0, 0, 1]),  # 1.5, 0.25, 0.875, 1.19
    "down1": ([2.5], 16, [1, 0, 0, 1]),  # 1.25, 0.125, 0.06, 1.28
    "down2": ([2.5], 4, [1, 0, 0, 1]),
    "down3": ([2.5], 1, [1, 0, 0, 1]),
    "res1": ([2.5], 1, [1, 0, 0, 1]),
    # It spikes only with both the block's input, 1, and the 0.25 that res1 left in their membrane.
    "res2": ([0.875], 1, [1, 0, 0, 1]),  # 1.06, 0.02, 0.004, 1.06
    # The row below comes first, and the encoder's row of the same size second.
    "up1": ([1, 0.875], 4, [0, 0, 0, 1]),  # 0.94, 0.47, 0.23, 1.05
    "up2": ([2.5, 1.5], 16, [0, 0, 0, 1]),  # 0.75, 0.375, 0.19, 2.09
    "up3": ([-2, 3], 64, [1, 0, 0, 0]),  # 1.5, 0.25, 0.125, 0.56
}
# 4 * up3 + 2 * head is 6, 0, 0 and 2. The norm makes that 7, -2, -2 and 1, and Eq. 2 follows.
PREDICTION = np.array([3.5, 0.75, -0.625, 0.1875])


def backbone_weights(graph):
    weights = blank_weights(graph)
    for row, (gains, _, _) in BACKBONE.items():
        connect(weights, row, *gains)
    connect(weights, "predict", 4, 2)
    norm = {"running_mean": 2, "running_var": 4 - NORM_EPSILON, "weight": 3, "bias": 1}
    for part, value in norm.items():
        weights[f"predict.norm.{part}"][0] = value
    return weights


def assert_network_gives(run, graph, weights, levels):
    images, counts = run(graph, weights, EVEN_PICTURES)
    expected_counts = [pixels * np.array(spikes) for _, pixels, spikes in BACKBONE.values()]
    np.testing.assert_array_equal(counts.T, expected_counts)
    np.testing.assert_allclose(images, [np.full((8, 8), level) for level in levels], atol=1e-4)


def test_evsnn(run):
    graph = evsnn().graph
    assert_network_gives(run, graph, backbone_weights(graph), PREDICTION)


def test_pa_evsnn(run):
    graph = pa_evsnn().graph
    weights = backbone_weights(graph)
    tapped = {"head": 1, "down1": 2, "down2": 4, "down3": 8, "res2": 16, "up1": 32, "up2": 64}
    for row, gain in tapped.items():
        connect(weights, f"{row}_mp", gain)
    for row in ("aggregate1", "aggregate2", "aggregate3"):
        connect(weights, row, 0.5)
    connect(weights, "image", 1)
    # With blank linear layers, Eq. 3 gives a tau of 2. Eq. 2 then makes these of the spikes.
    twice = np.array([0.5, 0.25, 0.125, 0.5625])  # From 1, 0, 0, 1.
    once = np.array([0, 0, 0, 0.5])  # From 0, 0, 0, 1.
    aggregate1 = (8 * twice + 16 * twice) / 2
    aggregate2 = (aggregate1 + 4 * twice + 32 * once) / 2
    aggregate3 = (aggregate2 + 2 * twice + 64 * once) / 2
    assert_network_gives(run, graph, weights, PREDICTION + aggregate3 + twice)
