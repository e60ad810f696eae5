"""Trains a network by backpropagation through time, on simulated and recorded streams."""
