/* The GPU's kernels. cuda.py compiles them after vector.h and rules.h, and says what they take. */

#define WARP 32
#define ALL 0xffffffffu
#define NOT_LISTED __int_as_float(0xff800000)

typedef unsigned long long Key;

struct Row {
    float bias, bias_prior, bias_rate, bias_penalty, rate, penalty, visits, unused;
};

inline float from_lane(float value, int lane) { return __shfl_sync(ALL, value, lane); }

inline float move_of(float step, float penalty, float slope, float own, float prior) {
    return step * slope + shrink_of(step, penalty) * (prior - own);
}

/* A warp takes one lead row at a time and keeps it in registers, WIDTH factors to a lane. It adds
 * its moves to the other rows atomically, so none is lost, though they may start from stale values.
 */
template <int WIDTH>
__global__ void run_epoch(
    const int *indptr, int n_leads, const int *others, const float *targets, const float *weights,
    float *accumulators, Row *lead_rows, float *lead_factors, const float *lead_priors,
    Row *other_rows, float *other_factors, const float *other_priors, int stride, int loss,
    int biased, int rule, float rate, float floor, float epsilon, float threshold, int *ticket,
    double *total
) {
    const Step step = {(Rule)rule, rate, floor, epsilon, threshold};
    const int lane = threadIdx.x % WARP;
    double losses = 0;
    while (true) {
        const int lead = __shfl_sync(ALL, lane ? 0 : atomicAdd(ticket, 1), 0);
        if (lead >= n_leads) break;
        Row own = lead_rows[lead];
        const size_t own_at = (size_t)lead * stride + lane;
        float p[WIDTH], p_prior[WIDTH], q[WIDTH], q_prior[WIDTH];
        for (int n = 0; n < WIDTH; n++) {
            const bool is_in = n * WARP + lane < stride;
            p[n] = is_in ? lead_factors[own_at + n * WARP] : 0;
            p_prior[n] = is_in && lead_priors ? lead_priors[own_at + n * WARP] : 0;
        }
        const long long stop = indptr[lead + 1];
        for (long long first = indptr[lead]; first < stop; first += WARP) {
            /* Each lane fetches one entry, and then the warp takes them in turn. */
            const long long mine = min(first + lane, stop - 1);
            const int my_other = others[mine];
            const Row my_row = other_rows[my_other];
            const float my_target = targets[mine];
            float my_sum = accumulators[mine];
            const float my_weight = my_sum < 0 ? 0 : weights ? weights[mine] : 1;
            for (int at = 0; at < min(stop - first, (long long)WARP); at++) {
                const float weight = from_lane(my_weight, at);
                if (weight == 0) continue;
                const int other = __shfl_sync(ALL, my_other, at);
                const size_t other_at = (size_t)other * stride + lane;
                const float bias = biased && lane == at ? __ldcg(&other_rows[other].bias) : 0;
                float score = 0;
                for (int n = 0; n < WIDTH; n++) {
                    const bool is_in = n * WARP + lane < stride;
                    q[n] = is_in ? __ldcg(other_factors + other_at + n * WARP) : 0;
                    q_prior[n] = is_in && other_priors ? __ldg(other_priors + other_at + n * WARP) : 0;
                }
                for (int n = 0; n < WIDTH; n++) score += p[n] * q[n];
                score += bias;
                for (int gap = WARP / 2; gap; gap /= 2) score += __shfl_xor_sync(ALL, score, gap);
                score += biased ? own.bias : 0;

                const Misfit misfit = misfit_of((Loss)loss, from_lane(my_target, at), score);
                const float cost = weight * misfit.loss, descent = weight * misfit.descent;
                const float size = rate_of(&step, cost, from_lane(my_sum, at) + cost);
                const float own_step = size * own.rate, other_step = size * from_lane(my_row.rate, at);
                const float penalty = from_lane(my_row.penalty, at);
                for (int n = 0; n < WIDTH; n++) {
                    if (n * WARP + lane < stride && other_step != 0) {
                        const float move = move_of(other_step, penalty, descent * p[n], q[n], q_prior[n]);
                        atomicAdd(other_factors + other_at + n * WARP, move);
                    }
                    p[n] += move_of(own_step, own.penalty, descent * q[n], p[n], p_prior[n]);
                }
                if (biased) {
                    own.bias += move_of(size * own.bias_rate, own.bias_penalty, descent, own.bias, own.bias_prior);
                    const float move = move_of(size * my_row.bias_rate, my_row.bias_penalty, descent, bias, my_row.bias_prior);
                    if (lane == at) atomicAdd(&other_rows[other].bias, move);
                }
                if (lane == at) my_sum += cost;
            }
            if (first + lane < stop) {
                losses += (double)my_sum - accumulators[mine];
                accumulators[mine] = my_sum;
            }
        }
        for (int n = 0; n < WIDTH; n++)
            if (n * WARP + lane < stride) lead_factors[own_at + n * WARP] = p[n];
        if (lane == 0) lead_rows[lead].bias = own.bias;
    }
    atomicAdd(total, losses);
}

/* A thread adds up one column over a run of entries, which are in order of their rows. */
__global__ void add_partners(
    const int *rows, const int *partners, int n_entries, int run, const float *source, int width,
    float *out
) {
    const long long thread = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    const long long first = thread / width * run, stop = min(first + run, (long long)n_entries);
    const int column = thread % width;
    float sum = 0;
    for (long long at = first; at < stop; at++) {
        sum += source[(size_t)partners[at] * width + column];
        if (at + 1 == stop || rows[at + 1] != rows[at]) {
            atomicAdd(out + (size_t)rows[at] * width + column, sum);
            sum = 0;
        }
    }
}

/* In the rest, a block has one user's line of scores. */

__global__ void add_term(
    const int *first, const int *stop, const int *items, const float *values, float decay,
    float faintest, const float *scales, const int *indptr, const int *indices,
    const float *weights, float *scores, int n_items
) {
    const int row = blockIdx.x, length = stop[row] - first[row];
    for (int age = threadIdx.x / WARP; age < length; age += blockDim.x / WARP) {
        const float fade = age ? powf(decay, age) : 1;
        if (fade < faintest) break;
        const int at = stop[row] - 1 - age, item = items[at];
        const float scale = fade * scales[row] * (values ? values[at] : 1);
        for (int to = indptr[item] + threadIdx.x % WARP; to < indptr[item + 1]; to += WARP)
            atomicAdd(scores + (size_t)row * n_items + indices[to], scale * weights[to]);
    }
}

__global__ void copy_members(
    const int *rows, const int *indptr, const int *indices, const float *source, float *scores,
    int n_items
) {
    const int set = rows[blockIdx.x];
    if (set < 0) return;
    for (int at = indptr[set] + threadIdx.x; at < indptr[set + 1]; at += blockDim.x) {
        const size_t cell = (size_t)blockIdx.x * n_items + indices[at];
        scores[cell] = source ? source[cell] : NOT_LISTED;
    }
}

/* Of this thread's items, the best: keys order as the scores do, and then by the lower index. */
inline Key best_key(float *line, int n_items, const int *groups, int full_group) {
    float best = NOT_LISTED;
    int found = -1;
    for (int item = threadIdx.x; item < n_items; item += blockDim.x) {
        if (full_group >= 0 && groups[item] == full_group) line[item] = NOT_LISTED;
        if (line[item] > best) best = line[item], found = item;
    }
    const unsigned bits = best == 0 ? 0 : __float_as_uint(best);
    return found < 0 ? 0 : (Key)(bits >> 31 ? ~bits : bits | 1u << 31) << 32 | ~(unsigned)found;
}

__global__ void select_best(
    float *scores, int n_items, const int *groups, int per_group, int length, int *best,
    float *best_scores
) {
    __shared__ Key winner;
    __shared__ int n_in_group;
    float *line = scores + (size_t)blockIdx.x * n_items;
    best += (size_t)blockIdx.x * length, best_scores += (size_t)blockIdx.x * length;
    Key own = best_key(line, n_items, groups, -1);
    for (int place = 0; place < length; place++) {
        if (threadIdx.x == 0) winner = 0, n_in_group = 1;
        __syncthreads();
        Key of_warp = own;
        for (int gap = WARP / 2; gap; gap /= 2) of_warp = max(of_warp, __shfl_xor_sync(ALL, of_warp, gap));
        if (threadIdx.x % WARP == 0) atomicMax(&winner, of_warp);
        __syncthreads();
        const Key key = winner;
        if (key == 0) return;
        const int item = ~(unsigned)key, group = groups ? groups[item] : -1;
        for (int at = threadIdx.x; group >= 0 && at < place; at += blockDim.x)
            if (groups[best[at]] == group) atomicAdd(&n_in_group, 1);
        if (own == key) best[place] = item, best_scores[place] = line[item], line[item] = NOT_LISTED;
        __syncthreads();
        const int full_group = group >= 0 && n_in_group >= per_group ? group : -1;
        if (own == key || full_group >= 0) own = best_key(line, n_items, groups, full_group);
        __syncthreads();
    }
}
