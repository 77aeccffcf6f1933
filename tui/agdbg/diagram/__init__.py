"""A graph to tagged cells. Nothing here knows of the screen.

The layout is our own, because the libraries available drop self-loops, draw through boxes, or need several times the
room. It reverses back edges, ranks by longest path with a row between for labels, orders rows by barycentre, and gives
each edge its own ports and tracks. A node's tools are stacked beside one shared line. It runs off the UI loop, and only
when the graph changes.
"""
