"""Holds, stepping and breakpoints, and the gate that blocks on them."""
