"""The modules that the pickles of ufim 0.1 name, such as `ufim.database` and `ufim.intake.rows`.

This folder is on the package's search path, so `pickle` finds them under those names when it meets
one. Nothing else imports them. Each has the old names, and turns the old fields into today's.
"""
