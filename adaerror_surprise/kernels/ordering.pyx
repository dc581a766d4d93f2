"""Entries by row: grouped, summed, or put into blocks and batches that share no row."""

from cython cimport floating
from libc.stdint cimport int64_t, uint64_t

import numpy as np


cdef extern from "vector.h" nogil:
    void prefetch(const void* address)

cdef enum:
    AHEAD = 32
    BATCH = 16
    LOOK_AHEAD = 4

ctypedef fused instant:
    double
    int64_t

cdef struct Entry:
    int lead
    int other
    int position


def group_by(const int[::1] keys, const int[::1] values, Py_ssize_t n_keys):
    """Return (indptr, indices): key n has the values indices[indptr[n]:indptr[n + 1]]."""
    indptr = np.zeros(n_keys + 2, np.int32)
    indices = np.empty(keys.shape[0], np.int32)
    cdef int[::1] cursor = indptr, out = indices
    cdef Py_ssize_t n
    with nogil:
        for n in range(keys.shape[0]):
            cursor[keys[n] + 2] += 1
        for n in range(n_keys):
            cursor[n + 2] += cursor[n + 1]
        for n in range(keys.shape[0]):
            if n + AHEAD < keys.shape[0]:  # With many keys, each store would wait for memory.
                prefetch(&out[cursor[keys[n + AHEAD] + 1]])
            out[cursor[keys[n] + 1]] = values[n]
            cursor[keys[n] + 1] += 1
    return indptr[:n_keys + 1], indices


def sum_by(
    const int[::1] keys, Py_ssize_t n_keys, const floating[::1] values, const int[::1] picks=None
):
    """Return, for each key, the sum of its entries' values, or of the values that they pick."""
    sums = np.zeros(n_keys)
    cdef double[::1] out = sums
    cdef Py_ssize_t n
    cdef bint picked = picks is not None
    with nogil:
        for n in range(keys.shape[0]):
            out[keys[n]] += values[picks[n] if picked else n]
    return sums


def count_by(const int[::1] keys, Py_ssize_t n_keys):
    """`np.bincount`, without its copy of the keys."""
    counts = np.zeros(n_keys, np.int64)
    cdef long long[::1] out = counts
    cdef Py_ssize_t n
    with nogil:
        for n in range(keys.shape[0]):
            out[keys[n]] += 1
    return counts


def choose_of_pairs(
    const int[::1] users, const int[::1] items, Py_ssize_t n_users, Py_ssize_t n_items,
    const instant[::1] times, bint earliest,
):
    """Return, for each entry, the latest or earliest entry of the same user and item.

    Entries are ordered by time, if `times` is not empty, and then by place.
    """
    cdef const int[::1] indptr, entries
    indptr, entries = group_by(users, np.arange(users.shape[0], dtype=np.int32), n_users)
    chosen = np.empty(users.shape[0], np.int32)
    cdef int[::1] out = chosen, best = np.empty(n_items, np.int32)
    cdef Py_ssize_t user, at
    cdef int entry, item
    with nogil:
        for user in range(n_users):
            for at in range(indptr[user], indptr[user + 1]):
                best[items[entries[at]]] = -1
            for at in range(indptr[user], indptr[user + 1]):
                entry = entries[at]
                item = items[entry]
                if best[item] < 0 or earliest == (
                    times.shape[0] > 0 and times[entry] < times[best[item]]
                ):
                    best[item] = entry
            for at in range(indptr[user], indptr[user + 1]):
                out[entries[at]] = best[items[entries[at]]]
    return chosen


def number_by_appearance(const int[::1] keys, Py_ssize_t n_keys):
    """Return (codes, distinct) as `pd.factorize` would, for keys from 0 to `n_keys` - 1."""
    codes, distinct = np.empty(keys.shape[0], np.int32), np.empty(n_keys, np.int32)
    cdef int[::1] out = codes, listed = distinct, code_of = np.full(n_keys, -1, np.int32)
    cdef Py_ssize_t n
    cdef int count = 0
    with nogil:
        for n in range(keys.shape[0]):
            if code_of[keys[n]] < 0:
                code_of[keys[n]], listed[count] = count, keys[n]
                count += 1
            out[n] = code_of[keys[n]]
    return codes, distinct[:count]


def mark_members(
    const int[::1] groups, const int[::1] indptr, const int[::1] indices,
    const int[::1] pair_indptr, const int[::1] pairs, const int[::1] values, Py_ssize_t n_values,
    found,
):
    """Set `found` for each pair whose value is a member of its row's group; group -1 is empty.

    Row n has the pairs pairs[pair_indptr[n]:pair_indptr[n + 1]].
    """
    cdef unsigned char[::1] out = found.view(np.uint8)
    cdef int[::1] last_row = np.full(n_values, -1, np.int32)
    cdef Py_ssize_t row, at
    with nogil:
        for row in range(groups.shape[0]):
            if groups[row] >= 0:
                for at in range(indptr[groups[row]], indptr[groups[row] + 1]):
                    last_row[indices[at]] = row
                for at in range(pair_indptr[row], pair_indptr[row + 1]):
                    out[pairs[at]] = last_row[values[pairs[at]]] == row


def places_in(const int[:, ::1] lists, const int[::1] rows, const int[::1] values):
    """Return where each value stands in its row's list, from 0, or else the lists' length."""
    places = np.empty(rows.shape[0], np.int32)
    cdef int[::1] out = places
    cdef Py_ssize_t n, at
    with nogil:
        for n in range(rows.shape[0]):
            at = 0
            while at < lists.shape[1] and lists[rows[n], at] != values[n]:
                at += 1
            out[n] = at
    return places


cdef inline int first_after(
    const double* times, int low, int high, double moment, bint takes_equal
) noexcept nogil:
    """A binary search with no branch to mispredict."""
    cdef int half, size = high - low
    cdef double probe
    while size > 0:
        half = (size + 1) >> 1
        probe = times[low + half - 1]
        low += half * (probe < moment if takes_equal else probe <= moment)
        size -= half
    return low


def windows(
    const int[::1] indptr, const double[::1] times, const int[::1] keys,
    const double[::1] moments, const double[::1] spans,
):
    """Return, by span and key, the first and the end of the key's times within it of the moment.

    Each key's times are in order. A key below zero has none.
    """
    bounds = np.zeros((2, spans.shape[0], keys.shape[0]), np.int32)
    cdef int[:, :, ::1] out = bounds
    cdef Py_ssize_t n, at
    cdef int low, high
    with nogil:
        for n in range(keys.shape[0]):
            if keys[n] < 0:
                continue
            low, high = indptr[keys[n]], indptr[keys[n] + 1]
            for at in range(spans.shape[0]):
                out[0, at, n] = first_after(&times[0], low, high, moments[n] - spans[at], True)
                out[1, at, n] = first_after(&times[0], low, high, moments[n] + spans[at], False)
    return bounds[0], bounds[1]


cdef inline void shuffle(Entry* entries, Py_ssize_t n, uint64_t* state) noexcept nogil:
    cdef Py_ssize_t pick
    while n > 1:
        state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
        pick = ((state[0] >> 32) * <uint64_t>n) >> 32
        n -= 1
        entries[n], entries[pick] = entries[pick], entries[n]


def fill_batches(
    int[::1] leads, int[::1] others, int[::1] positions, unsigned char[::1] batch_sizes,
    int[::1] last_batch, uint64_t seed,
):
    """Reorder one block, sorted by lead row, into batches that share no row.

    Each lane of the batches stays with one lead row until its entries run out, which keeps that
    row in the fastest cache. A batch's size is written at its first entry. `last_batch` is
    scratch space with a zero for each other row.
    """
    cdef Py_ssize_t n = leads.shape[0], taken = 0, written = 0, first, at, limit
    cdef int[:, ::1] scratch = np.empty((n + 1, 3), np.int32)
    cdef Entry* entries = <Entry*>&scratch[0, 0]
    cdef Py_ssize_t[BATCH] next_of, stop_of
    cdef int lane, batch = 0
    cdef Entry entry
    with nogil:
        for at in range(n):
            entries[at] = Entry(leads[at], others[at], positions[at])
        for lane in range(BATCH):
            next_of[lane] = stop_of[lane] = 0
        while written < n:
            batch += 1
            first = written
            for lane in range(BATCH):
                if next_of[lane] == stop_of[lane]:
                    next_of[lane] = taken
                    while taken < n and entries[taken].lead == entries[next_of[lane]].lead:
                        taken += 1
                    stop_of[lane] = taken
                    shuffle(entries + next_of[lane], taken - next_of[lane], &seed)
                at = next_of[lane]
                limit = min(stop_of[lane], at + LOOK_AHEAD)
                while at < limit and last_batch[entries[at].other] == batch:
                    at += 1
                if at == limit:
                    continue
                entry = entries[at]
                entries[at] = entries[next_of[lane]]
                next_of[lane] += 1
                last_batch[entry.other] = batch
                leads[written], others[written] = entry.lead, entry.other
                positions[written] = entry.position
                written += 1
            batch_sizes[first] = written - first
        for at in range(n):
            last_batch[others[at]] = 0


def sort_into_blocks(
    const int[::1] indptr, const int[::1] by_lead, const int[::1] others,
    const int[::1] lead_groups, const int[::1] other_groups, int n_blocks, int n_columns,
):
    """Return (block_starts, leads, others, positions), sorted by block and then by lead row.

    Lead row n has the entries by_lead[indptr[n]:indptr[n + 1]].
    """
    cdef Py_ssize_t n = by_lead.shape[0], lead, at, block, to
    block_starts = np.zeros(n_blocks + 2, np.int32)
    columns = [np.empty(n, np.int32) for _ in range(3)]
    cdef int[::1] cursor = block_starts, gathered = np.empty(n, np.int32)
    cdef int[::1] leads_out = columns[0], others_out = columns[1], positions_out = columns[2]
    with nogil:
        for at in range(n):
            gathered[at] = others[by_lead[at]]
        for lead in range(lead_groups.shape[0]):
            for at in range(indptr[lead], indptr[lead + 1]):
                cursor[lead_groups[lead] * n_columns + other_groups[gathered[at]] + 2] += 1
        for block in range(n_blocks):
            cursor[block + 2] += cursor[block + 1]
        for lead in range(lead_groups.shape[0]):
            for at in range(indptr[lead], indptr[lead + 1]):
                block = lead_groups[lead] * n_columns + other_groups[gathered[at]]
                to = cursor[block + 1]
                cursor[block + 1] += 1
                leads_out[to], others_out[to], positions_out[to] = lead, gathered[at], by_lead[at]
    return block_starts[:n_blocks + 1], *columns
