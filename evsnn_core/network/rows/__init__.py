"""The kinds of row that a network is made of, with one module for each.

A row is plain data, which the model file stores. It also answers every question that depends on
its kind, so that the graph and the energy count need not ask which kind it is. Each kind has:

    name, inputs       what it is called, and the sources that it reads
    merge, kernel      how those sources are joined, and the size of the convolution over them
    currents           how many channels that convolution gives
    kind               the key by which an engine finds the code that runs it
    fires              whether its output is spikes
    keeps_picture      whether it adds to a picture of its own, which it updates in place
    needs_torch        whether only the dense engine can run it
    size_multiple      a number that the picture's height and width must be multiples of
    potential_name     the name of its membrane potentials in the state, if it has any
    output_shape(), weight_shapes(), other_operations(), check_wiring()
"""

from evsnn_core.network.rows.image_layer import ImageLayer
from evsnn_core.network.rows.layer import Layer

Row = Layer | ImageLayer
