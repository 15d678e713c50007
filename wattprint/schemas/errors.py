"""Errors that a user can act on. The command prints them with no traceback."""


class WattprintError(ValueError):
    """Something that the user passed cannot be used. The message says what, where and why."""


class InputError(WattprintError):
    """Data cannot be read, or does not suit the job."""


class ModelError(WattprintError):
    """A model is missing, damaged, or of the wrong kind."""


class StorageError(WattprintError):
    """An object store cannot be reached or refuses a request. The files may well be sound."""
