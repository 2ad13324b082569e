"""Publish a job, get its result. This module is twolane's whole public Python API."""

from twolane._errors import RequestError, ServiceError, TwolaneError
from twolane._job import Job, Limits
from twolane._result import Error, Result, Status

__all__ = [
    "Error",
    "Job",
    "Limits",
    "RequestError",
    "Result",
    "ServiceError",
    "Status",
    "TwolaneError",
]
