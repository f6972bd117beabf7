"""The study: its arms, plan, jobs and results."""
