"""Networks in torch, for training and the dense engine, and the measures that need torch."""
