"""OpenTelemetry spans. Each reader makes `spans` of its format, and `runs` makes events of those."""
