"""The operations that a network is made of. Each computes one line; see `lines.operations`.

A plane of spikes holds one bit for each neuron. A field named `like` is a vector of zeros, whose
shape says how many channels, and how many pixels, are taken at once.
"""
