"""Running jobs: the run folder, scheduling, executors and progress. Knows nothing of images."""
