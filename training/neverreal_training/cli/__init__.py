"""The training commands, which join `neverreal` through entry points."""
