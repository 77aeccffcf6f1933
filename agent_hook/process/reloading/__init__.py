"""`reload`: gives the running program the code that its files now have, without running their top level again.

`versions` reads one text of a file into its functions and its top-level statements. `top_level` binds the names that
are new or have a new constant, `functions` swaps the code of the live functions, `traces` finds what still holds
something old, `moved_lines` names the breakpoints that an edit has displaced, and `command` puts those in order.
Whatever cannot be changed is listed as left out.

`jurigged` and IPython's `autoreload` would not do. They run changed top-level statements again, which could start the
agent twice.
"""
