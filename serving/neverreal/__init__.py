"""Generate and classify images with a trained neverreal model."""
