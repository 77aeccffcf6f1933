"""Where events come from: a live process or a recording."""
