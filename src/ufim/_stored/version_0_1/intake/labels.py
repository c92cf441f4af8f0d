"""The functions by which 0.1 put off making the ids of a list or a file."""

from ufim._data.labels import as_ids as as_ids
from ufim._data.labels import ids_from_file as ids_from_file
