"""Whole jobs, from files to results."""

from wattprint.pipelines.backfill import Summary, backfill

__all__ = ["Summary", "backfill"]
