"""The Graph, its readers and its generators."""
