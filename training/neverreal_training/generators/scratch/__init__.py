"""The `scratch` family: a WGAN-GP that knows nothing but the photographs."""
