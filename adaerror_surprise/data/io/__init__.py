"""Readers of files. They wait for their first use, since PyArrow is slow to import."""
