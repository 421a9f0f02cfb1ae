"""From a finding to a proved fix, as pure decisions: what changed, what is to blame, and what mends it.

A procedure here gets its answers from a function that it is given. With the same answers it asks the same
questions, so a caller may stop it at the first one that is missing and run it again later.
"""
