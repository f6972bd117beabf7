"""The study: do fakes stand in for photographs?"""
