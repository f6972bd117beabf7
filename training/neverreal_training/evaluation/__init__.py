"""`neverreal evaluate`: a served classifier, scored on labelled images."""
