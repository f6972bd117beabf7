"""From folders of photographs to arrays."""
