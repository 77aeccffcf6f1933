"""Detectors, as pure folds over events. The agent loads them only while `break finding` is armed."""
