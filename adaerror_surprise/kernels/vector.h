/* Float vectors, as wide as this compilation's instruction set allows. On a GPU, one wide.
 * store_four_sums(to, a, b, c, d) writes the sum of each vector's lanes.
 * vec_bits_above(x, limit) has bit n set if lane n of x is above that of the limit. */
#pragma once

#if defined(_MSC_VER)
#include <intrin.h>
static inline int lowest_bit(unsigned long long bits) {
    unsigned long place;
    _BitScanForward64(&place, bits);
    return (int)place;
}
#define prefetch(address) ((void)(address))
#else
#define lowest_bit __builtin_ctzll
/* GCC deletes a function that only prefetches, unless it holds something volatile. */
#define prefetch(address) do { __builtin_prefetch(address, 0, 2); __asm__ volatile(""); } while (0)
#endif

#if (defined(__SSE2__) || defined(_M_X64)) && !defined(__CUDACC__)
#include <immintrin.h>
#define fold_256(x) _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1))

#if defined(__AVX512F__)
#define LANES 16
typedef __m512 vec;
#define VEC(name) _mm512_##name##_ps
#define vec_mul_add VEC(fmadd)
#define vec_bits_above(x, limit) _mm512_cmp_ps_mask(x, limit, _CMP_GT_OQ)
#define vec_if_above(x, limit, yes, no) _mm512_mask_blend_ps(vec_bits_above(x, limit), no, yes)
static inline __m128 fold(vec x) {
    __m256 upper = _mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(x), 1));
    __m256 half = _mm256_add_ps(_mm512_castps512_ps256(x), upper);
    return fold_256(half);
}
#elif defined(__AVX2__)
#define LANES 8
typedef __m256 vec;
#define VEC(name) _mm256_##name##_ps
#define vec_mul_add VEC(fmadd)
#define vec_if_above(x, limit, yes, no) VEC(blendv)(no, yes, VEC(cmp)(x, limit, _CMP_GT_OQ))
#define vec_bits_above(x, limit) VEC(movemask)(VEC(cmp)(x, limit, _CMP_GT_OQ))
#define fold fold_256
#else
#define LANES 4
typedef __m128 vec;
#define VEC(name) _mm_##name##_ps
#define vec_mul_add(a, b, c) _mm_add_ps(_mm_mul_ps(a, b), c)
static inline vec vec_if_above(vec x, vec limit, vec yes, vec no) {
    vec above = _mm_cmpgt_ps(x, limit);
    return _mm_or_ps(_mm_and_ps(above, yes), _mm_andnot_ps(above, no));
}
#define vec_bits_above(x, limit) _mm_movemask_ps(_mm_cmpgt_ps(x, limit))
#define fold(x) (x)
#endif

#define vec_load VEC(loadu)
#define vec_store VEC(storeu)
#define vec_all VEC(set1)
#define vec_add VEC(add)
#define vec_sub VEC(sub)
#define vec_mul VEC(mul)
#define vec_div VEC(div)
#define vec_sqrt VEC(sqrt)
#define vec_min VEC(min)
#define scalar_min(a, b) _mm_cvtss_f32(_mm_min_ss(_mm_set1_ps(a), _mm_set1_ps(b)))
static inline void store_four_sums(float *to, vec a, vec b, vec c, vec d) {
    vec ab = vec_add(VEC(unpacklo)(a, b), VEC(unpackhi)(a, b));
    vec cd = vec_add(VEC(unpacklo)(c, d), VEC(unpackhi)(c, d));
    vec abcd = vec_add(VEC(shuffle)(ab, cd, 0x44), VEC(shuffle)(ab, cd, 0xEE));
    _mm_storeu_ps(to, fold(abcd));
}

/* Factors that decay to zero pass through denormals, which x86 handles very slowly. */
static inline unsigned flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
}
#define restore_denormals _mm_setcsr

#else
#if !defined(__CUDACC__)
#include <math.h>
#endif
#define scalar_min fminf
#define flush_denormals() 0u
#define restore_denormals(mode) ((void)(mode))

#if (defined(__aarch64__) || defined(_M_ARM64)) && !defined(__CUDACC__)
#include <arm_neon.h>
#define LANES 4
typedef float32x4_t vec;
#define vec_load vld1q_f32
#define vec_store vst1q_f32
#define vec_all vdupq_n_f32
#define vec_add vaddq_f32
#define vec_sub vsubq_f32
#define vec_mul vmulq_f32
#define vec_div vdivq_f32
#define vec_sqrt vsqrtq_f32
#define vec_min vminq_f32
#define vec_if_above(x, limit, yes, no) vbslq_f32(vcgtq_f32(x, limit), yes, no)
static inline unsigned vec_bits_above(vec x, vec limit) {
    const uint32_t bits[4] = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(vcgtq_f32(x, limit), vld1q_u32(bits)));
}
#define vec_mul_add(a, b, c) vfmaq_f32(c, a, b)
#define store_four_sums(to, a, b, c, d) vst1q_f32(to, vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d)))

#else
#define LANES 1
typedef float vec;
#define vec_load(from) (*(from))
#define vec_store(to, x) (*(to) = (x))
#define vec_all(x) (x)
#define vec_add(a, b) ((a) + (b))
#define vec_sub(a, b) ((a) - (b))
#define vec_mul(a, b) ((a) * (b))
#define vec_div(a, b) ((a) / (b))
#define vec_sqrt sqrtf
#define vec_min fminf
#define vec_if_above(x, limit, yes, no) ((x) > (limit) ? (yes) : (no))
#define vec_bits_above(x, limit) ((x) > (limit))
#define vec_mul_add(a, b, c) ((a) * (b) + (c))
#define store_four_sums(to, a, b, c, d) ((to)[0] = (a), (to)[1] = (b), (to)[2] = (c), (to)[3] = (d))
#endif
#endif
