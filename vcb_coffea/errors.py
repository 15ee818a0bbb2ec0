"""Errors that users can act on. The command prints them without a traceback."""


class VcbError(Exception):
    """Base of every error whose message names a cause that the user can mend."""


class ConfigError(VcbError):
    """A file or option that the user wrote is invalid."""


class BadFileError(VcbError):
    """An input file is missing, truncated or has no tree. Only these may be skipped."""


class InputError(VcbError):
    """An input is readable but lacks, or contradicts, what the analysis needs."""


class FormatError(VcbError):
    """Something that we stored is damaged, or was written by a newer release."""


class ModelError(VcbError):
    """A network cannot be found or loaded, or gives scores that cannot be used."""


class ServerError(VcbError):
    """An inference server or a cluster cannot be reached or used."""
