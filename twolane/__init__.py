"""Publish a job, get its result. This module is twolane's whole public Python API."""

from twolane._blocking import SyncClient, SyncSandbox, SyncWorkspace, connect_sync
from twolane._client import Client, connect
from twolane._errors import RequestError, ServiceError, TwolaneError
from twolane._history import BlameSpan, Difference, FileInfo, LogEntry, WorkspaceInfo
from twolane._job import Job, Limits, Packages, Request
from twolane._records import AuditEntry, Collected, JobInfo, KeyInfo, Quota, UsageTotal
from twolane._result import Artifact, Commit, Error, Explanation, Output, Result, Status
from twolane._sandbox import Sandbox
from twolane._sandbox_types import CodeResult, CommandResult, SandboxInfo, Step
from twolane._workspace import Workspace

__all__ = [
    "Artifact",
    "AuditEntry",
    "BlameSpan",
    "Client",
    "CodeResult",
    "Collected",
    "CommandResult",
    "Commit",
    "Difference",
    "Error",
    "Explanation",
    "FileInfo",
    "Job",
    "JobInfo",
    "KeyInfo",
    "Limits",
    "LogEntry",
    "Output",
    "Packages",
    "Quota",
    "Request",
    "RequestError",
    "Result",
    "Sandbox",
    "SandboxInfo",
    "ServiceError",
    "Status",
    "Step",
    "SyncClient",
    "SyncSandbox",
    "SyncWorkspace",
    "TwolaneError",
    "UsageTotal",
    "Workspace",
    "WorkspaceInfo",
    "connect",
    "connect_sync",
]
