"""Finding, or dropping, a few of many entries in one pass."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

import numpy as np


cdef inline size_t hash_of(int user, int item, int bits) noexcept nogil:
    return ((<uint64_t>user << 32 | <uint64_t>item) * 0x9E3779B97F4A7C15ULL) >> (64 - bits)


def maybe_among(
    const int[::1] users, const int[::1] items, const int[::1] few_users, const int[::1] few_items
):
    """Return the entries whose pair is one of the few, and at most about 3% of the others."""
    cdef int bits = int(few_users.shape[0]).bit_length() + 5
    cdef uint64_t[::1] marks = np.zeros((1 << int(bits)) // 64 + 1, np.uint64)
    found = np.empty(users.shape[0] + 1, np.int32)
    cdef int[::1] out = found
    cdef Py_ssize_t n, count = 0
    cdef size_t place
    with nogil:
        for n in range(few_users.shape[0]):
            place = hash_of(few_users[n], few_items[n], bits)
            marks[place >> 6] |= <uint64_t>1 << (place & 63)
        for n in range(users.shape[0]):
            place, out[count] = hash_of(users[n], items[n], bits), n
            count += marks[place >> 6] >> (place & 63) & 1
    return found[:count]


def entries_of(const int[::1] keys, is_wanted):
    """Return the entries whose key is wanted."""
    cdef const unsigned char[::1] wanted = is_wanted.view(np.uint8)
    found = np.empty(keys.shape[0] + 1, np.int32)
    cdef int[::1] out = found
    cdef Py_ssize_t n, count = 0
    with nogil:
        for n in range(keys.shape[0]):
            out[count] = n
            count += wanted[keys[n]]
    return found[:count]


def spliced(array, const int[::1] dropped, added):
    """Return `np.append(np.delete(array, dropped), added)`, where `dropped` is in order."""
    result = np.empty(len(array) - dropped.shape[0] + len(added), array.dtype)
    result[len(result) - len(added):] = added
    cdef const unsigned char[::1] source = np.ascontiguousarray(array).view(np.uint8)
    cdef unsigned char[::1] out = result.view(np.uint8)
    cdef Py_ssize_t n, first = 0, stop, size = array.itemsize, length = len(array)
    with nogil:
        for n in range(dropped.shape[0] + 1):
            stop = dropped[n] if n < dropped.shape[0] else length
            memcpy(&out[(first - n) * size], &source[first * size], (stop - first) * size)
            first = stop + 1
    return result
