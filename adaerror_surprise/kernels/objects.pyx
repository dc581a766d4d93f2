# cython: boundscheck=True
"""Bulk conversion from Python containers, where an interpreted loop would cost more than a fit."""

import numpy as np


def flatten_pairs(list rows):
    """Return (lengths, ints, floats) from lists of (int, float) pairs."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    ints, floats = np.empty(lengths.sum(), np.int32), np.empty(lengths.sum(), np.float64)
    cdef int[::1] ints_out = ints
    cdef double[::1] floats_out = floats
    cdef Py_ssize_t at = 0
    for row in rows:
        for first, second in row:
            if at == ints_out.shape[0]:
                raise RuntimeError("The ratings changed while they were being read.")
            ints_out[at], floats_out[at] = first, second
            at += 1
    return lengths, ints, floats


def transpose(list rows, Py_ssize_t width):
    """Return the columns of rows that all have this width, as arrays of objects."""
    columns = np.empty((width, len(rows)), object)
    cdef object[:, ::1] out = columns
    cdef Py_ssize_t n, column
    for n, row in zip(range(out.shape[1]), rows):
        if len(row) != width:
            raise ValueError
        for column in range(width):
            out[column, n] = row[column]
    return list(columns)


def call_on_pairs(function, list lefts, list rights, error, fallback):
    """Return function(left, right), or the first of a tuple, or on that error fallback()."""
    results = []
    for left, right in zip(lefts, rights):
        try:
            value = function(left, right)
        except error:
            value = fallback()
        results.append(value[0] if isinstance(value, tuple) else value)
    return results
