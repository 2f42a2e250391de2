"""Entities, facts, observations and relations, as functions of an open connection.

Counting, copy-on-write, cascades and the change log are the triggers' work, not done here.
"""
