"""The model as styled text, shared by the screen, `exec` and `log`."""
