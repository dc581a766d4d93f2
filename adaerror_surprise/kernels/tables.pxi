# Sparse items × items tables, of which each row keeps only its largest entries.

cdef union Bits:
    float value
    unsigned pattern


cdef inline Py_ssize_t keep_largest(
    int* items, float* values, Py_ssize_t count, Py_ssize_t most
) noexcept nogil:
    """Keep the largest of some positive values, and of equal ones the first. Return how many.

    Positive floats order as their bits do, and counting vectorises, so this bisects the bits.
    """
    cdef Bits low, high, middle
    cdef Py_ssize_t above = 0, found, at, kept = 0, ties
    cdef bint is_tie
    if count <= most:
        return count
    low.value, high.value = 0, INFINITY
    while high.pattern - low.pattern > 1 and above < most:
        middle.pattern = (low.pattern + high.pattern) // 2
        found = count_above(values, count, middle.value)
        if found > most:
            low = middle
        else:
            high, above = middle, found
    ties = most - above
    for at in range(count):
        is_tie = (values[at] == high.value) & (ties > 0)
        ties -= is_tie
        items[kept], values[kept] = items[at], values[at]
        kept += is_tie | (values[at] > high.value)
    return kept


cdef inline Py_ssize_t add_history(
    View view, Py_ssize_t row, float scale, Sums sums, Py_ssize_t count
) noexcept nogil:
    """Like `add_terms`, with no table."""
    cdef Py_ssize_t at = view.stop[row], first = view.first[row]
    cdef float faintest = FAINTEST * scale
    cdef int item
    if count + at - first > sums.n_items:
        count = -1
    if count < 0 and view.decay == 1 and not view.values:
        for at in range(first, view.stop[row]):
            sums.totals[view.items[at]] += scale
        return count
    while at > first and scale >= faintest:
        at -= 1
        item = view.items[at]
        if count >= 0:
            sums.touched[count] = item
            count += sums.totals[item] == 0
        sums.totals[item] += scale * view.values[at] if view.values else scale
        scale *= view.decay
    return count


def largest_sums(
    view, const float[::1] scales, const int[::1] groups, Py_ssize_t first_item,
    const float[::1] item_scales, int[::1] indptr, int[::1] indices, float[::1] out,
):
    """Row n is the sum of the view's rows groups[n]:groups[n + 1], each times its scale.

    It leaves out the item first_item + n, is multiplied by `item_scales`, and keeps as many of its
    largest entries as the CSR arrays have room for in each row. Nothing may be negative.
    """
    cdef Py_ssize_t n_items = item_scales.shape[0], n_rows = groups.shape[0] - 1
    cdef float[::1] totals = np.zeros(n_items, np.float32)
    cdef float[::1] values = np.empty(n_items + 1, np.float32)
    cdef int[::1] touched = np.empty(n_items + 1, np.int32)
    cdef Sums sums = Sums(&totals[0], &touched[0], n_items)
    cdef View read = read_view(view)
    cdef Py_ssize_t n, row, at, count
    with nogil:
        indptr[0] = 0
        for n in range(n_rows):
            count = 0
            for row in range(groups[n], groups[n + 1]):
                if row + 4 < groups[n_rows]:
                    prefetch(read.items + read.stop[row + 4] - 1)
                count = add_history(read, row, scales[row], sums, count)
            totals[first_item + n] = 0
            count = take_sums(sums, count, &values[0])
            for at in range(count):
                values[at] *= item_scales[touched[at]]
            count = keep_largest(&touched[0], &values[0], count, out.shape[0] // n_rows)
            memcpy(&indices[indptr[n]], &touched[0], count * sizeof(int))
            memcpy(&out[indptr[n]], &values[0], count * sizeof(float))
            indptr[n + 1] = indptr[n] + count


def regress_on_neighbours(
    gram, const float[:, ::1] diagonals, Py_ssize_t first_item, Py_ssize_t n_sweeps,
    int[:, ::1] neighbours, float[:, :, ::1] out,
):
    """Regress the item first_item + n on those with the largest entries in its row of `gram`.

    That has no diagonal, and an entry that either of two rows lacks is taken from the other. For
    each of the `diagonals`, coordinate descent finds weights that are not negative, which keeps
    them bounded although a Gram matrix with entries missing is not definite. `out` starts at zero.
    """
    cdef const int* indptr = ints(gram.indptr)
    cdef const int* indices = ints(gram.indices)
    cdef const float* entries = floats(gram.data)
    cdef Py_ssize_t most = neighbours.shape[1], longest = np.diff(gram.indptr).max(initial=0)
    cdef Py_ssize_t stride = (most // LANES + 1) * LANES  # The last column takes all other items.
    cdef unsigned short[::1] places = np.full(diagonals.shape[1], stride - 1, np.uint16)
    cdef float[:, ::1] small = np.zeros((most, stride), np.float32)
    cdef float[:, ::1] scratch = np.zeros((3, max(longest, stride)), np.float32)
    cdef int[::1] chosen = np.empty(longest + 1, np.int32)
    cdef float* targets = &scratch[0, 0]
    cdef float* slopes = &scratch[1, 0]
    cdef float* inverses = &scratch[2, 0]
    cdef float* line
    cdef float* weights
    cdef Py_ssize_t n, a, b, at, size, width, layer
    cdef float change
    with nogil:
        for n in range(neighbours.shape[0]):
            at = indptr[first_item + n]
            size = indptr[first_item + n + 1] - at
            memcpy(&chosen[0], indices + at, size * sizeof(int))
            memcpy(targets, entries + at, size * sizeof(float))
            size = keep_largest(&chosen[0], targets, size, most)
            width = (size + LANES - 1) // LANES * LANES
            for a in range(size):
                neighbours[n, a], places[chosen[a]] = chosen[a], a
            for a in range(size):
                line = &small[a, 0]
                memset(line, 0, width * sizeof(float))
                for at in range(indptr[chosen[a]], indptr[chosen[a] + 1]):
                    line[places[indices[at]]] = entries[at]
                line[stride - 1] = 0
            for a in range(size):
                places[chosen[a]] = stride - 1
                for b in range(a):
                    small[a, b] = small[b, a] = max(small[a, b], small[b, a])
            for layer in range(diagonals.shape[0]):
                weights = &out[layer, n, 0]
                memcpy(slopes, targets, width * sizeof(float))
                for a in range(size):
                    small[a, a] = diagonals[layer, chosen[a]]
                    inverses[a] = 1 / small[a, a]
                for _ in range(n_sweeps):
                    for a in range(size):
                        change = max(slopes[a] * inverses[a], -weights[a])
                        if change != 0:
                            weights[a] += change
                            add_scaled(slopes, -change, &small[a, 0], width)
