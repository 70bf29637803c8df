"""Data sets and the files that hold them.

Start from `catalogue` (data sets by name), `layers` (a user's files as one scene), `annotations`
(what the user marked) and `masks` (results). `scene` and `grid` are the types that they share.
"""
