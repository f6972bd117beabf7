"""The service against its rivals (`python -m benchmarks.serving`), and under abuse (`.soak`)."""
