"""The stages that correct the image of a network with image neurons."""
