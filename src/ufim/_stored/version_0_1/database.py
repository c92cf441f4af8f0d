"""The class of 0.1's databases. `intake.rows` gives them their contents."""

from ufim._data.database import Database as Database
