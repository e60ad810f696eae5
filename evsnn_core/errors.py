"""Errors that a user can act on. Each message says what was wrong and what to do."""


class EvsnnError(Exception):
    """Base of every error that this package raises on purpose."""


class RecordingError(EvsnnError):
    """A recording or a message cannot be read."""


class ModelError(EvsnnError):
    """A model file or a network description cannot be used."""


class SettingsError(EvsnnError):
    """An option, a parameter or a recipe has a bad value."""


class OutputError(EvsnnError):
    """A result cannot be written where it was asked for."""
