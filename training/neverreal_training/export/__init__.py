"""Writing the model folder that the service reads."""
