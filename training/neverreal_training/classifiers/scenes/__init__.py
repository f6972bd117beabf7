"""Objects cut from a plain ground and composed into scenes."""
