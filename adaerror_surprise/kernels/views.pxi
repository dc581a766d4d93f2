# Sums over histories. kernels/sparse.py describes a View and a Term.

cdef enum:
    MOST_TERMS = 8

cdef float FAINTEST = 0.01  # A history is read backwards until its weights have faded to this.


cdef struct View:
    const int* first
    const int* stop
    const int* items
    const float* values  # NULL for ones.
    float decay


cdef struct Term:
    View view
    const float* scales
    const int* indptr
    const int* indices
    const float* weights


cdef struct Terms:
    Py_ssize_t count
    Term[MOST_TERMS] each


cdef struct Sums:
    float* totals  # By item, and all zero between rows.
    int* touched  # Room for one more than the items.
    Py_ssize_t n_items


cdef const int* ints(const int[::1] array) noexcept:
    return &array[0]


cdef const float* floats(const float[::1] array) noexcept:
    return &array[0]


cdef View read_view(view) except *:
    cdef View read = View(ints(view.first), ints(view.stop), ints(view.items), NULL, view.decay)
    if view.values is not None:
        read.values = floats(view.values)
    return read


cdef int read_terms(terms, Terms* read) except -1:
    if len(terms) > MOST_TERMS:
        raise ValueError("There are too many terms.")
    read.count = 0
    for view, scales, table in terms:
        read.each[read.count] = Term(
            read_view(view), floats(scales),
            ints(table.indptr), ints(table.indices), floats(table.data),
        )
        read.count += 1
    return 0


cdef inline Py_ssize_t add_terms(
    Terms* terms, Py_ssize_t row, float* totals, int* touched, Py_ssize_t room
) noexcept nogil:
    """Add a row's products to the totals. Return how many items that touched, or -1 past `room`.

    An item whose total passes through zero may be noted twice.
    """
    cdef Py_ssize_t n, at, to, stop, count = 0
    cdef const Term* term
    cdef const int* indices
    cdef const float* weights
    cdef float fade, scale
    cdef int item
    for n in range(terms.count):
        term, fade = &terms.each[n], 1
        at, indices, weights = term.view.stop[row], term.indices, term.weights
        while at > term.view.first[row] and fade >= FAINTEST:
            at -= 1
            scale = fade * term.scales[row] * (term.view.values[at] if term.view.values else 1)
            item, fade = term.view.items[at], fade * term.view.decay
            stop = term.indptr[item + 1]
            if count < 0 or count + stop - term.indptr[item] > room:
                count = -1
                for to in range(term.indptr[item], stop):
                    totals[indices[to]] += scale * weights[to]
            else:
                for to in range(term.indptr[item], stop):
                    touched[count] = indices[to]
                    count += totals[indices[to]] == 0
                    totals[indices[to]] += scale * weights[to]
    return count


cdef inline Py_ssize_t take_sums(Sums sums, Py_ssize_t count, float* values) noexcept nogil:
    """Move the totals that are not zero to `values`, with their items in `touched`."""
    cdef Py_ssize_t at, kept = 0
    cdef int item
    for at in range(sums.n_items if count < 0 else count):
        item = at if count < 0 else sums.touched[at]
        sums.touched[kept], values[kept] = item, sums.totals[item]
        kept += sums.totals[item] != 0
        sums.totals[item] = 0
    return kept


def finish_scores(terms, const float[::1] scales, const float[::1] biases, float[:, ::1] scores):
    """scores = scores × scales + biases + the terms' sums."""
    cdef Terms read
    cdef Py_ssize_t row, item
    cdef float* line
    read_terms(terms, &read)
    with nogil:
        for row in range(scores.shape[0]):
            line = &scores[row, 0]
            for item in range(scores.shape[1]):
                line[item] = line[item] * scales[item] + biases[item]
            add_terms(&read, row, line, NULL, -1)


def sums_at(
    terms, Py_ssize_t n_items, const int[::1] indptr, const int[::1] items, float[::1] out
):
    """The terms' sums for row n, at just the items[indptr[n]:indptr[n + 1]]."""
    cdef float[::1] totals = np.zeros(n_items, np.float32)
    cdef int[::1] touched = np.empty(n_items + 1, np.int32)
    cdef Terms read
    cdef Py_ssize_t row, at, count
    read_terms(terms, &read)
    with nogil:
        for row in range(indptr.shape[0] - 1):
            count = add_terms(&read, row, &totals[0], &touched[0], n_items // 8)
            for at in range(indptr[row], indptr[row + 1]):
                out[at] = totals[items[at]]
            if count < 0:
                memset(&totals[0], 0, n_items * sizeof(float))
            for at in range(count):
                totals[touched[at]] = 0


def column_at(
    const int[::1] indptr, const int[::1] indices, const float[::1] data, const int[::1] rows,
    int column, float[::1] out,
):
    """Some rows' entries in one column of a sparse matrix."""
    cdef Py_ssize_t n, at
    for n in range(rows.shape[0]):
        out[n] = 0
        for at in range(indptr[rows[n]], indptr[rows[n] + 1]):
            if indices[at] == column:
                out[n] += data[at]
