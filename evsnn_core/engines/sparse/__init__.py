"""The CPU engine. A spike adds one row of weights, and a silent neuron costs nothing.

`compiler` turns a model into a `program` of operations on image lines. `interpreter` shares the
lines among threads and calls `synapses`, `resampling`, `neurons` and `image`, written in `simd`.
"""
