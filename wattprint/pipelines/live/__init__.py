"""The streaming job: its settings and graph, and its two ways of running."""
