"""The small network, taught by the pretrained classifier."""
