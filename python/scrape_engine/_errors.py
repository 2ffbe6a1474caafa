"""The exceptions, one for each meaning that the engine gives to an exit status."""


class EngineError(Exception):
    """The engine could not do its work. The message is the engine's own."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status
        """The status that the engine has exited with."""


class ConfigError(EngineError):
    """An argument, the config or a plugin is invalid."""


class CheckError(EngineError):
    """The run has finished and all its records have been given, but one of the config's checks has failed."""


def error_for(status: int, message: str) -> EngineError:
    """Returns the exception for an exit status other than 0."""
    if status in (130, 143):
        message = "the engine was stopped by a signal, such as Ctrl-C; the same call resumes an unfinished run"
    error_class = {2: ConfigError, 3: CheckError}.get(status, EngineError)
    return error_class(message or f"the engine has stopped with status {status}", status)
