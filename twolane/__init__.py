"""Publish a job, get its result. This module is twolane's whole public Python API."""

from twolane._blocking import SyncClient, SyncWorkspace, connect_sync
from twolane._client import Client, connect
from twolane._errors import RequestError, ServiceError, TwolaneError
from twolane._history import FileInfo, LogEntry
from twolane._job import Job, Limits, Packages, Request
from twolane._result import Artifact, Commit, Error, Explanation, Output, Result, Status
from twolane._workspace import Workspace

__all__ = [
    "Artifact",
    "Client",
    "Commit",
    "Error",
    "Explanation",
    "FileInfo",
    "Job",
    "Limits",
    "LogEntry",
    "Output",
    "Packages",
    "Request",
    "RequestError",
    "Result",
    "ServiceError",
    "Status",
    "SyncClient",
    "SyncWorkspace",
    "TwolaneError",
    "Workspace",
    "connect",
    "connect_sync",
]
