"""The `pdseg` command: parse, call, print."""
