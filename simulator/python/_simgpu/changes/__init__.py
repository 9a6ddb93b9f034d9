"""The changes that `simulate` can try, a file for each.

A file has `offers(job)`, which says when it applies and in what degrees. Its other functions are
named after the moments in hooks.py at which it acts. Each makes just the edit that its words give.
"""
