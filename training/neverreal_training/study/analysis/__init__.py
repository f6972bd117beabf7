"""From predictions and pixels to results. `study/jobs.py` shows what is called when."""
