"""The exceptions. The text of each is fit for the model to read."""


class GuardError(Exception):
    """The guard gave no answer, or could not be asked."""


class TooLarge(GuardError):
    """The request is past the guard's size limit, so sending it again cannot help."""


class Denied(Exception):
    """A guarded function did not run. `approval_id` is set if a person can still allow the call."""

    def __init__(self, notice: str, approval_id: str | None = None) -> None:
        super().__init__(notice)
        self.approval_id = approval_id


class ToolFailed(Exception):
    """Stands in for a tool's exception whose own text the model must not read."""
