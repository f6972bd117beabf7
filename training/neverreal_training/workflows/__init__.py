"""The long commands, from options to the files that they leave."""
