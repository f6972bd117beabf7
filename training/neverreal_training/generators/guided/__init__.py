"""The `guided` family: it also learns through pretrained features and a classifier."""
