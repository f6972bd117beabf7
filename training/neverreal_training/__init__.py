"""Train generators and classifiers, and run the study that compares them."""
