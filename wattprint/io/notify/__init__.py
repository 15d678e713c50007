"""Pushing alerts to people.

The graph only puts each recent alert in an *outbox* in the results folder, so it never waits for a
receiver, and it holds no secret. A *courier* in the command's own process pushes them from there.
"""
