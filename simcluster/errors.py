"""The exceptions that simcluster raises. Each survives pickling and the wire."""

from __future__ import annotations

import enum
from typing import ClassVar


class UsageError(ValueError):
    """simcluster was called wrongly. The message says what is valid."""


class ClusterError(RuntimeError):
    """The testbed could not do what was asked: a task did not start, or is not running."""


class TaskDiedError(ClusterError):
    """A task exited although no fault called for it, or while it ran the caller's code."""


class ClusterTimeoutError(ClusterError, TimeoutError):
    """A wait passed its deadline. The message says what the tasks were doing."""


class FaultNotFiredError(ClusterError, AssertionError):
    """A fault's moment never came, so the test did not test what it meant to."""


class Code(enum.IntEnum):
    """Status codes, numbered as in gRPC and TensorFlow."""

    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    DATA_LOSS = 15
    UNAUTHENTICATED = 16


class StatusError(Exception):
    """A call or an op failed. There is one subclass for each code."""

    code: ClassVar[Code]

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"

    def afresh(self) -> StatusError:
        """A copy to keep or to raise again. A traceback would keep a step's tensors alive."""
        return type(self)(self.message)


class CancelledError(StatusError):
    code = Code.CANCELLED


class UnknownError(StatusError):
    code = Code.UNKNOWN


class InvalidArgumentError(StatusError):
    code = Code.INVALID_ARGUMENT


class DeadlineExceededError(StatusError):
    code = Code.DEADLINE_EXCEEDED


class NotFoundError(StatusError):
    code = Code.NOT_FOUND


class AlreadyExistsError(StatusError):
    code = Code.ALREADY_EXISTS


class PermissionDeniedError(StatusError):
    code = Code.PERMISSION_DENIED


class ResourceExhaustedError(StatusError):
    code = Code.RESOURCE_EXHAUSTED


class FailedPreconditionError(StatusError):
    code = Code.FAILED_PRECONDITION


class AbortedError(StatusError):
    code = Code.ABORTED


class OutOfRangeError(StatusError):
    code = Code.OUT_OF_RANGE


class UnimplementedError(StatusError):
    code = Code.UNIMPLEMENTED


class InternalError(StatusError):
    code = Code.INTERNAL


class UnavailableError(StatusError):
    code = Code.UNAVAILABLE


class DataLossError(StatusError):
    code = Code.DATA_LOSS


class UnauthenticatedError(StatusError):
    code = Code.UNAUTHENTICATED


_BY_CODE = {int(cls.code): cls for cls in StatusError.__subclasses__()}


def from_code(code: int, message: str) -> StatusError:
    return _BY_CODE.get(code, UnknownError)(message)
