"""The command line."""

from auditloop.cli.commands import app

__all__ = ["app"]
