"""A graph to tagged cells. Nothing here knows of the screen."""
