# Vector primitives. Rows are padded with zeros to whole vectors, so no loop has a remainder.

cdef extern from "vector.h" nogil:
    enum: LANES
    ctypedef struct vec:
        pass
    vec vec_load(const float* source)
    void vec_store(float* target, vec x)
    vec vec_all(float x)
    vec vec_add(vec a, vec b)
    vec vec_sub(vec a, vec b)
    vec vec_div(vec a, vec b)
    vec vec_sqrt(vec x)
    vec vec_min(vec a, vec b)
    vec vec_mul(vec a, vec b)
    vec vec_mul_add(vec a, vec b, vec c)
    vec vec_if_above(vec x, vec limit, vec yes, vec no)
    unsigned vec_bits_above(vec x, vec limit)
    int lowest_bit(unsigned long long bits)
    void prefetch(const void* address)
    float scalar_min(float a, float b)
    void store_four_sums(float* target, vec a, vec b, vec c, vec d)
    unsigned flush_denormals()
    void restore_denormals(unsigned mode)


cdef enum:
    AHEAD = 32  # Entries, which is about the time that memory takes to answer.


cdef inline void prefetch_row(const float* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t f = 0
    while f < width:
        prefetch(row + f)
        f += 16  # One cache line.


cdef inline vec add_product(vec total, const float* p, const float* q) noexcept nogil:
    return vec_mul_add(vec_load(p), vec_load(q), total)


cdef inline vec four_products(const float* p, const float* q) noexcept nogil:
    cdef vec total = vec_mul(vec_load(p), vec_load(q))
    total = add_product(total, p + LANES, q + LANES)
    total = add_product(total, p + 2 * LANES, q + 2 * LANES)
    return add_product(total, p + 3 * LANES, q + 3 * LANES)


cdef inline void four_dots(float** p, float** q, Py_ssize_t width, float* out) noexcept nogil:
    """Four at once, so that no addition waits for the one before it."""
    cdef vec a = vec_all(0), b = a, c = a, d = a
    cdef Py_ssize_t f = 0
    while f + 4 * LANES <= width:
        a = vec_add(a, four_products(p[0] + f, q[0] + f))
        b = vec_add(b, four_products(p[1] + f, q[1] + f))
        c = vec_add(c, four_products(p[2] + f, q[2] + f))
        d = vec_add(d, four_products(p[3] + f, q[3] + f))
        f += 4 * LANES
    while f < width:
        a = add_product(a, p[0] + f, q[0] + f)
        b = add_product(b, p[1] + f, q[1] + f)
        c = add_product(c, p[2] + f, q[2] + f)
        d = add_product(d, p[3] + f, q[3] + f)
        f += LANES
    store_four_sums(out, a, b, c, d)
