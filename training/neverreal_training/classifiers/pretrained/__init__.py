"""The served classifier on a frozen, pretrained backbone."""
